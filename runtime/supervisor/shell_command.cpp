#include "runtime/supervisor/shell_command.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/container/container.hpp"

namespace hutch::sandbox {
namespace {

constexpr ExitStatus shell_timeout_status{.code = 124, .signal = SIGKILL, .timed_out = true};

bool ends_shell_command(int signal) {
  constexpr std::array signals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL};
  return std::ranges::count(signals, signal) > 0;
}

/// Opens the write end of a pipe anew.
Fd open_write_end(BorrowedFd read_end) {
  return open_file(current_directory, proc_path(read_end), O_WRONLY | O_NONBLOCK);
}

}  // namespace

void drain_pipe(BorrowedFd read_end) {
  // A process that keeps writing must not keep us here.
  std::array<char, 16 << 10> buffer;
  for (ssize_t left = ::fcntl(read_end.get(), F_GETPIPE_SZ), count = 1; left > 0 && count > 0;
       left -= count) {
    count = ::read(read_end.get(), buffer.data(), buffer.size());
  }
}

ShellCommand::ShellCommand(EventLoop& loop, Channel client, protocol::RunInShell request)
    : loop_(loop), client_(std::move(client)), request_(std::move(request)) {
  const protocol::StreamOptions& streams = request_.streams;
  const std::array is_wanted = {streams.in, streams.out, streams.err == Output::pipe};
  std::vector<Fd> client_ends;
  for (std::size_t stream = 0; stream < sockets_.size(); ++stream) {
    if (is_wanted.at(stream)) {
      std::tie(sockets_.at(stream), client_ends.emplace_back()) = make_socket_pair(SOCK_STREAM);
    }
  }
  client_->send(protocol::Started{},
                std::vector<BorrowedFd>(client_ends.begin(), client_ends.end()));
  watch_ = loop_.when_readable(client_->fd(), [this] { receive(); });
  start_timer();
}

void ShellCommand::receive() {
  try {
    const Message message = client_->receive();
    if (message.is<protocol::Detach>()) {
      hang_up();
    } else if (const int signal = message.as<protocol::Signal>().number;
               ends_shell_command(signal) && !interruption_) {
      interruption_ = container::decode_wait_status(signal, false);
    }
  } catch (const std::exception&) {
    hang_up();
    interruption_ = container::decode_wait_status(SIGKILL, false);
  }
}

void ShellCommand::start_timer() {
  timer_started_ = Clock::now();
  if (request_.timeout) {
    timer_ = loop_.after(*request_.timeout, [this] { interruption_ = shell_timeout_status; });
  }
}

void ShellCommand::set_frozen(bool frozen) {
  if (frozen && timer_) {
    timer_.reset();
    *request_.timeout -=
        std::chrono::floor<std::chrono::milliseconds>(Clock::now() - timer_started_);
  } else if (!frozen && !timer_) {
    start_timer();
  }
}

void ShellCommand::connect(const ShellPipes& pipes) {
  if (sockets_[0]) {
    drain_pipe(pipes[0]);
    relays_[0].emplace(loop_, std::move(sockets_[0]), open_write_end(pipes[0]), Relay::Options{});
  }
  for (const std::size_t stream : {1, 2}) {
    if (sockets_.at(stream)) {
      write_ends_.at(stream) = open_write_end(pipes.at(stream));
      relays_.at(stream).emplace(loop_, duplicate(pipes.at(stream)), std::move(sockets_.at(stream)),
                                 Relay::Options{.without_sink = Relay::WithoutSink::discard});
    }
  }
}

void ShellCommand::warn(std::string_view text) const {
  const std::string line = fmt::format("hutch: {}\n", text);
  if (const Fd& pipe = write_ends_.at(request_.streams.err == Output::merge ? 1 : 2)) {
    [[maybe_unused]] const ssize_t written = ::write(pipe.get(), line.data(), line.size());
  }
}

void ShellCommand::end_streams() {
  timer_.reset();
  request_ = {};
  sockets_ = {};
  write_ends_ = {};
  relays_[0].reset();
  for (std::optional<Relay>& relay : relays_) {
    if (relay) {
      relay->finish();
    }
  }
}

void ShellCommand::hang_up() {
  watch_.reset();
  client_.reset();
}

void ShellCommand::finish(const ExitStatus& status) {
  end_streams();
  if (client_) {
    answer_shell_client(*client_, protocol::Exited{status});
  }
  hang_up();
}

void ShellCommand::fail(const Error& error) {
  end_streams();
  if (client_) {
    client_->send_error(error);
  }
  hang_up();
}

bool ShellCommand::delivered() const {
  return std::ranges::all_of(relays_, [](const auto& one) { return !one || one->delivered(); });
}

bool ShellCommand::closed() const {
  return std::ranges::all_of(relays_, [](const auto& one) { return !one || one->closed(); });
}

}  // namespace hutch::sandbox
