#pragma once

#include <array>
#include <optional>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "base/relay.hpp"
#include "runtime/sandbox/state/shell_protocol.hpp"

namespace hutch::sandbox {

/// The read ends of the pipes that are a command's stdin, stdout and stderr.
using ShellPipes = std::array<Fd, 3>;

/// Drops what a pipe holds. It must be non-blocking.
void drain_pipe(BorrowedFd read_end);

/// Does nothing if the client has gone.
template <class Answer>
void answer_shell_client(const Channel& client, const Answer& answer) {
  try {
    client.send(answer);
  } catch (const Error&) {
    // There is nobody to report to.
  }
}

/// A client's command for a shell, from its request until its last output.
class ShellCommand {
 public:
  /// Gives the client its streams at once, so that it can wait for its turn without blocking.
  ShellCommand(EventLoop& loop, Channel client, protocol::RunInShell request);
  ShellCommand(const ShellCommand&) = delete;
  ShellCommand& operator=(const ShellCommand&) = delete;

  [[nodiscard]] const protocol::RunInShell& request() const { return request_; }
  /// Set once it must end, to the status that it then has.
  [[nodiscard]] const std::optional<ExitStatus>& interruption() const { return interruption_; }
  /// Time does not count while the sandbox is frozen.
  void set_frozen(bool frozen);

  void connect(const ShellPipes& pipes);
  /// Adds a line of ours to its stderr.
  void warn(std::string_view text) const;
  /// Each answers the client. The output so far is delivered, and later output is discarded.
  void finish(const ExitStatus& status);
  void fail(const Error& error);

  /// Whether all its output has reached the client.
  [[nodiscard]] bool delivered() const;
  /// Whether it no longer reads the pipes, because no process can write to them.
  [[nodiscard]] bool closed() const;

 private:
  using Clock = std::chrono::steady_clock;

  void receive();
  void start_timer();
  void end_streams();
  void hang_up();

  EventLoop& loop_;
  std::optional<Channel> client_;
  protocol::RunInShell request_;
  std::optional<ExitStatus> interruption_;
  /// For each stream: the socket until it is connected, our write end of the pipe, and the relay.
  /// Without that write end, the pipe would end before the command has opened it.
  std::array<Fd, 3> sockets_;
  std::array<Fd, 3> write_ends_;
  std::array<std::optional<Relay>, 3> relays_;
  Clock::time_point timer_started_;
  EventLoop::Watch timer_;
  EventLoop::Watch watch_;
};

}  // namespace hutch::sandbox
