#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "runtime/container/exec.hpp"
#include "runtime/supervisor/streams.hpp"

namespace hutch::sandbox {

container::Exec::Target target_of(const protocol::Signal& request);

/// Whether this process could open so many more descriptors.
bool has_spare_descriptors(int count);

/// A client's connection to the supervisor, and the command that it started, which may outlive it.
class Connection {
 public:
  /// An error that a handler throws is sent to the client.
  using Handler = std::function<void(Connection&, Message)>;

  Connection(EventLoop& loop, Channel channel) : loop_(loop), channel_(std::move(channel)) {}

  void listen(Handler handler);

  /// These do nothing once the client has gone.
  template <class T>
  void send(const T& message, std::span<const BorrowedFd> fds = {}) {
    try {
      if (channel_) {
        channel_->send(message, fds);
      }
    } catch (const std::exception&) {
      hang_up();
    }
  }
  void send_error(const Error& error);
  void hang_up();
  /// Stops reading from the client, and gives its channel to the caller.
  Channel hand_over();
  [[nodiscard]] bool connected() const { return channel_.has_value(); }

  /// Joins the client to a command's streams, and gives it its ends.
  void attach(Streams& streams, const protocol::StreamOptions& wanted);
  /// Hangs up, and keeps the end of the client's input from reaching the command.
  void detach();

  void exec(container::Reaper& reaper, container::Container& container,
            const protocol::Exec& request);
  /// Returns the command that `exec` started, or null.
  [[nodiscard]] const container::Exec* command() const { return exec_ ? &*exec_ : nullptr; }
  void signal(const protocol::Signal& request);
  /// Call it on each freeze and thaw, since frozen time does not count against a timeout.
  void set_frozen(bool frozen);
  void resize(TerminalSize size) const;

  /// Call it before the container is destroyed.
  void end_commands();

  /// Whether the client is waiting for a command that it started with `exec`, or for any other.
  [[nodiscard]] bool awaits_command() const { return (executing_ || stays_awake) && connected(); }
  /// Whether the connection can be destroyed.
  [[nodiscard]] bool finished() const;
  /// Whether some output has not reached the client yet.
  [[nodiscard]] bool has_undelivered_output() const { return streams_ && !streams_->delivered(); }

  bool awaits_exit = false;
  /// See `protocol::Stop::removes`.
  bool removes = false;
  /// See `protocol::Stop::restarts`.
  bool restarts = false;
  /// It changed the network, and gets its answer once the gateway has followed.
  bool awaits_gateway = false;
  std::optional<Error> network_failure;
  /// See `protocol::StayAwake`.
  bool stays_awake = false;
  /// The streams that the client wants of the sandbox's own command, until that runs.
  std::optional<protocol::StreamOptions> awaits_start;
  /// Whether its signals and resizes are for the sandbox's own command.
  bool is_attached = false;
  /// It asked for a hold between two runs, which the next one ends.
  bool holds_files = false;
  /// Set if its command is a prepared one. `on_status` is told of its start, and of its end before
  /// the client is.
  std::string prepared_id;
  std::function<void(pid_t pid, std::optional<ExitStatus> exit)> on_status;
  /// Where the client wants the stages of its request logged, if anywhere.
  Fd debug_log;

 private:
  void receive(const Handler& handler);
  void announce_start(Fd terminal, const protocol::StreamOptions& wanted);
  void announce_exit(const ExitStatus& status);
  void report_status(std::optional<ExitStatus> exit) const;

  EventLoop& loop_;
  std::optional<Channel> channel_;
  EventLoop::Watch watch_;
  std::optional<Streams> streams_;
  std::optional<container::Exec> exec_;
  /// The streams may outlive this connection, and read this when the client's input ends.
  std::shared_ptr<bool> ends_input_ = std::make_shared<bool>(true);
  bool executing_ = false;
  bool ends_with_client_ = false;
};

}  // namespace hutch::sandbox
