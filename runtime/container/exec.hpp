#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/event_loop.hpp"
#include "base/io.hpp"
#include "runtime/container/container.hpp"
#include "runtime/container/reaper.hpp"

namespace hutch::container {

/// A further command in a running container. Nothing here blocks, since the container can stop the
/// new process at any point.
class Exec {
 public:
  /// `started` and then `exited` are called, or else `failed`, as it also is if `started` throws.
  /// None may destroy the Exec.
  struct Events {
    std::function<void(const Error&)> failed;
    /// With the master of the command's terminal, if it has one.
    std::function<void(Fd)> started;
    std::function<void(const ExitStatus&)> exited;
  };

  enum class Target { first_process, process_group, all };

  /// After `timeout`, the command is killed with all that it started. That still holds if its first
  /// process is cut short by a signal, but not once it has finished.
  Exec(EventLoop& loop, Reaper& reaper, Container& container, const spec::Process& process,
       const Stdio& stdio, Timeout timeout, Events events);
  Exec(const Exec&) = delete;
  Exec& operator=(const Exec&) = delete;
  ~Exec();

  /// Known once the command has started.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Null once it is known to have no process left.
  [[nodiscard]] std::shared_ptr<const ProcessTree> process_tree() const { return process_tree_; }
  /// Whether it still watches processes that have outlived the first.
  [[nodiscard]] bool watches_survivors() const { return process_tree_ && (watch_ || timeout_); }

  /// Only `all` reaches anything once the first process has ended.
  void signal(int number, Target target);
  /// Makes the timeout fall now, or as soon as the command has started.
  void expire();
  /// Time does not count while the container is frozen.
  void set_frozen(bool frozen);

 private:
  using Clock = std::chrono::steady_clock;

  void limit_handshake();
  void continue_handshake();
  void end_handshake();
  void fail(const Error& error);
  void start_timer();
  void kill_all();
  void finish_if_ended();
  [[nodiscard]] ExitStatus exit_status() const;
  void watch_survivors();

  EventLoop& loop_;
  Reaper& reaper_;
  Container& container_;
  Events events_;
  /// What was left of it when the timer was last started.
  Timeout timeout_;
  Clock::time_point timer_started_;
  std::shared_ptr<ProcessTree> process_tree_;
  std::int64_t oom_kills_before_;
  /// The debug log of the client that asked for the command. It is closed after the handshake.
  Fd debug_log_;
  std::optional<Handshake> handshake_;
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  bool frozen_ = false;
  bool timed_out_ = false;
  bool signalled_all_ = false;
  bool killed_first_ = false;
  bool killed_all_ = false;
  bool reported_ = false;
  EventLoop::Watch watch_;
  EventLoop::Watch timer_;
};

}  // namespace hutch::container
