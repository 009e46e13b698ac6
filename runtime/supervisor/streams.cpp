#include "runtime/supervisor/streams.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/container/dev.hpp"

namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;

/// A shell that has read a line leaves raw mode to run it. A key that came sooner would reach that
/// command as data.
constexpr auto time_to_change_mode = 20ms;

}  // namespace

Pipe make_open_pipe() {
  Pipe pipe = make_pipe();
  check(::fchmod(pipe.read.get(), 0666), "open a pipe to all users");
  return pipe;
}

Streams::Streams(EventLoop& loop, const Options& options) : loop_(loop), options_(options) {
  if (options.terminal) {
    return;
  }
  if (options.wanted.in || options.open_stdin) {
    in_ = make_open_pipe();
  }
  out_ = make_open_pipe();
  if (options.wanted.err != Output::merge) {
    err_ = make_open_pipe();
  }
}

container::Stdio Streams::stdio() const {
  return {in_.read, out_.write, err_.write ? err_.write : out_.write};
}

void Streams::connect(Fd terminal) {
  in_.read.reset();
  out_.write.reset();
  err_.write.reset();
  terminal_ = std::move(terminal);
  relay_output(output_, Stream::out, terminal_ ? duplicate(terminal_) : std::move(out_.read));
  relay_output(errors_, Stream::err, std::move(err_.read));
}

std::vector<Fd> Streams::attach(const protocol::StreamOptions& wanted,
                                const std::shared_ptr<const bool>& ends_input) {
  std::vector<Fd> client_ends;
  const auto open_stream = [&] {
    auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
    client_ends.push_back(std::move(theirs));
    return std::move(ours);
  };
  if (wanted.in) {
    relay_input(open_stream(), ends_input);
  }
  if (wanted.out) {
    Fd sink = open_stream();
    const bool is_shared = errors_ && wanted.err == Output::merge;
    if (is_shared) {
      errors_->add_sink(duplicate(sink), true);
    }
    output_.value().add_sink(std::move(sink), is_shared);
  }
  if (Fd sink = wanted.err == Output::pipe ? open_stream() : Fd(); sink && errors_) {
    errors_->add_sink(std::move(sink));
  }
  return client_ends;
}

void Streams::relay_input(Fd source, const std::shared_ptr<const bool>& ends_input) {
  inputs_.remove_if([](const Relay& input) { return input.closed(); });
  const BorrowedFd sink = terminal_ ? terminal_ : in_.write;
  if (!sink) {
    return;  // An earlier client has ended the input.
  }
  const auto pass_end_on = [this, ends_input] {
    if (*ends_input) {
      end_input();
    }
  };
  // The new client is there to type, and must not have EOF keys come between.
  end_of_input_.reset();
  Relay::Options options{.on_delivered = pass_end_on};
  if (options_.on_input) {
    options.observer = [this](std::string_view /*data*/) { options_.on_input(); };
  }
  inputs_.emplace_back(loop_, std::move(source), duplicate(sink), options);
}

void Streams::relay_output(std::optional<Relay>& relay, Stream stream, Fd source) {
  if (!source) {
    return;
  }
  Relay::Options options{.without_sink = Relay::WithoutSink::discard};
  if (options_.on_output) {
    options.observer = [this, stream](std::string_view data) { options_.on_output(stream, data); };
  }
  relay.emplace(loop_, std::move(source), Fd(), options);
}

void Streams::drop_clients() {
  inputs_.clear();
  for (std::optional<Relay>* relay : {&output_, &errors_}) {
    if (*relay) {
      (*relay)->drop_sinks();
    }
  }
}

bool Streams::takes_input() const {
  // A pipe that has no reader polls as an error.
  return terminal_ || (in_.write && !wait_for(in_.write, 0, 0ms));
}

void Streams::end_input() {
  if (terminal_) {
    end_of_input_.emplace(loop_, terminal_);
  } else {
    in_.write.reset();
  }
}

void Streams::offer_input(std::string_view data) const {
  if (in_.write) {
    set_nonblocking(in_.write);
    [[maybe_unused]] const ssize_t written = ::write(in_.write.get(), data.data(), data.size());
  }
}

void Streams::resize(TerminalSize size) const {
  if (terminal_) {
    container::resize_terminal(terminal_, size);
  }
}

void Streams::finish() {
  inputs_.clear();
  in_.write.reset();
  end_of_input_.reset();
  for (std::optional<Relay>* relay : {&output_, &errors_}) {
    if (*relay) {
      (*relay)->finish();
    }
  }
}

bool Streams::delivered() const {
  return (!output_ || output_->delivered()) && (!errors_ || errors_->delivered());
}

bool Streams::closed() const {
  return (!output_ || output_->closed()) && (!errors_ || errors_->closed());
}

EndOfInput::EndOfInput(EventLoop& loop, BorrowedFd master)
    : loop_(loop),
      master_(master),
      slave_(::ioctl(master.get(), TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)),
      activity_(::epoll_create1(EPOLL_CLOEXEC)) {
  // A read wakes those who wait to write to the master, and a change of mode those at the slave.
  const auto watch_end = [this](BorrowedFd end) {
    epoll_event event{.events = EPOLLOUT | EPOLLET};
    return ::epoll_ctl(activity_.get(), EPOLL_CTL_ADD, end.get(), &event) == 0;
  };
  if (watch_end(master_) && watch_end(slave_)) {
    watch_ = loop_.when_readable(activity_, [this] { on_terminal_activity(); });
  } else {
    send_eof_key();  // The command has made its terminal exclusive.
  }
}

void EndOfInput::on_terminal_activity() {
  std::array<epoll_event, 2> events;
  ::epoll_wait(activity_.get(), events.data(), events.size(), 0);
  if (!timer_ && !wait_for(slave_, POLLIN, 0ms)) {
    timer_ = loop_.after(time_to_change_mode, [this] {
      timer_.reset();
      send_eof_key();
    });
  }
}

void EndOfInput::send_eof_key() {
  termios settings{};
  if (::tcgetattr(master_.get(), &settings) < 0 || settings.c_cc[VEOF] == _POSIX_VDISABLE) {
    return;
  }
  if ((settings.c_lflag & ICANON) == 0) {
    if (raw_keys_left_ == 0) {
      return;
    }
    --raw_keys_left_;
  }
  [[maybe_unused]] const ssize_t written = ::write(master_.get(), &settings.c_cc[VEOF], 1);
}

}  // namespace hutch::sandbox
