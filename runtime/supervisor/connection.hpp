#pragma once

#include <functional>
#include <optional>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "runtime/container/exec.hpp"
#include "runtime/supervisor/streams.hpp"

namespace hutch::sandbox {

/// A client's connection to the supervisor, and the command that it started, which may outlive it.
class Connection {
 public:
  /// What it throws is sent to the client.
  using Handler = std::function<void(Connection&, Message)>;

  Connection(EventLoop& loop, Channel channel) : loop_(loop), channel_(std::move(channel)) {}

  void listen(Handler handler);

  /// These do nothing once the client has gone.
  template <class T>
  void tell(const T& message, std::span<const BorrowedFd> fds = {}) {
    try {
      if (channel_) {
        channel_->send(message, fds);
      }
    } catch (const std::exception&) {
      hang_up();
    }
  }
  void refuse(const Error& error);
  void hang_up();
  /// Leaves the rest of the conversation to someone else.
  Channel hand_over();
  [[nodiscard]] bool connected() const { return channel_.has_value(); }

  Streams& open_streams(const Streams::Options& options) {
    return streams_.emplace(loop_, options);
  }
  /// Starts the streams, and gives the client its ends.
  void announce_start(Fd terminal);

  void exec(container::Reaper& reaper, container::Container& container,
            const protocol::Exec& request);
  /// The one that `exec` started, or null.
  [[nodiscard]] const container::Exec* command() const { return exec_ ? &*exec_ : nullptr; }
  void signal(const protocol::Signal& request);
  /// Tell it of each freeze and thaw, since frozen time does not count against a timeout.
  void set_frozen(bool frozen);
  void resize(TerminalSize size) const;

  /// The container is about to go.
  void end_commands();

  /// Its client waits for a command that it started with `exec`.
  [[nodiscard]] bool awaits_command() const { return executing_ && connected(); }
  /// Nothing is left to do for it.
  [[nodiscard]] bool finished() const;
  /// Its client has yet to be given some output.
  [[nodiscard]] bool owes_output() const { return streams_ && !streams_->delivered(); }

  bool awaits_exit = false;
  /// Where the client wants the stages of its request logged, if anywhere.
  Fd debug_log;

 private:
  void receive(const Handler& handler);
  void announce_exit(const ExitStatus& status);

  EventLoop& loop_;
  std::optional<Channel> channel_;
  EventLoop::Watch watch_;
  std::optional<Streams> streams_;
  std::optional<container::Exec> exec_;
  bool executing_ = false;
  bool ends_with_client_ = false;
};

}  // namespace hutch::sandbox
