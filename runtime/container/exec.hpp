#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/event_loop.hpp"
#include "base/io.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"

namespace hutch::container {

/// A command that is started in a running container. Nothing here blocks, because the container can
/// stop the new process at any point.
class Exec {
 public:
  /// Either `started` and then `exited` are called, or `failed` is. `failed` is also called if
  /// `started` throws. None of them may destroy the Exec.
  struct Events {
    std::function<void(const Error&)> failed;
    /// Receives the master of the command's terminal, if it has one.
    std::function<void(Fd)> started;
    std::function<void(const ExitStatus&)> exited;
  };

  enum class Target { first_process, process_group, all };

  /// After `timeout`, the command and all that it started are killed. That also happens if a signal
  /// has ended its first process, but not if that process has exited normally.
  Exec(EventLoop& loop, Reaper& reaper, Container& container, const spec::Process& process,
       const Stdio& stdio, Timeout timeout, Events events);
  Exec(const Exec&) = delete;
  Exec& operator=(const Exec&) = delete;
  ~Exec();

  /// Valid once the command has started.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Returns null once no process of the command is known to be left.
  [[nodiscard]] std::shared_ptr<const ProcessTree> process_tree() const { return process_tree_; }
  /// Whether it still watches processes that have outlived the first.
  [[nodiscard]] bool watches_survivors() const { return process_tree_ && (watch_ || timeout_); }

  /// Once the first process has ended, only `Target::all` has an effect.
  void signal(int number, Target target);
  /// Makes the command time out now, or as soon as it has started.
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
  /// The time that remained when the timer was last started.
  Timeout timeout_;
  Clock::time_point timer_started_;
  std::shared_ptr<ProcessTree> process_tree_;
  std::int64_t oom_kills_before_;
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
