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

/// Opening /dev/stdout opens the pipe anew, which its mode must allow to any user.
Pipe make_open_pipe() {
  Pipe pipe = make_pipe();
  check(::fchmod(pipe.read.get(), 0666), "open a pipe to all users");
  return pipe;
}

using namespace std::chrono_literals;

/// A shell that has read a line leaves raw mode to run it. A key that came sooner would reach that
/// command as data.
constexpr auto time_to_change_mode = 20ms;

}  // namespace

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

std::vector<Fd> Streams::connect(Fd terminal) {
  in_.read.reset();
  out_.write.reset();
  err_.write.reset();
  terminal_ = std::move(terminal);

  const protocol::StreamOptions& wanted = options_.wanted;
  std::vector<Fd> client_ends;
  if (wanted.in) {
    relay_input(terminal_ ? duplicate(terminal_) : std::move(in_.write), client_ends);
  }
  relay_output(output_, Stream::out, terminal_ ? duplicate(terminal_) : std::move(out_.read),
               wanted.out, client_ends);
  relay_output(errors_, Stream::err, std::move(err_.read), wanted.err == Output::pipe, client_ends);
  return client_ends;
}

void Streams::relay_input(Fd sink, std::vector<Fd>& client_ends) {
  auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
  client_ends.push_back(std::move(theirs));
  Relay::Options options;
  if (terminal_) {
    options.on_delivered = [this] { end_of_input_.emplace(loop_, terminal_); };
  }
  input_.emplace(loop_, std::move(ours), std::move(sink), options);
}

void Streams::relay_output(std::optional<Relay>& relay, Stream stream, Fd source, bool wanted,
                           std::vector<Fd>& client_ends) {
  Fd sink;
  if (wanted) {
    std::tie(sink, client_ends.emplace_back()) = make_socket_pair(SOCK_STREAM);
  }
  if (!source) {
    return;
  }
  Relay::Options options{.without_sink = Relay::WithoutSink::discard};
  if (LogWriter* log = options_.log) {
    options.observer = [log, stream](std::string_view data) { log->append(stream, data); };
  }
  relay.emplace(loop_, std::move(source), std::move(sink), options);
}

void Streams::resize(TerminalSize size) const {
  if (terminal_) {
    container::resize_terminal(terminal_, size);
  }
}

void Streams::finish() {
  input_.reset();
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
