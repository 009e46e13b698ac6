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

  /// After `timeout`, the command is killed with all that it started.
  Exec(EventLoop& loop, Reaper& reaper, Container& container, const spec::Process& process,
       const Stdio& stdio, Timeout timeout, Events events);
  Exec(const Exec&) = delete;
  Exec& operator=(const Exec&) = delete;
  ~Exec();

  /// Known once the command has started.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Does nothing unless the command is running.
  void signal(int number, bool to_group);
  /// Makes the timeout fall now, or as soon as the command has started.
  void expire();

 private:
  void limit_handshake();
  void continue_handshake();
  void end_handshake();
  void fail(const Error& error);
  void time_out();
  void finish_if_ended();

  EventLoop& loop_;
  Reaper& reaper_;
  Events events_;
  Timeout timeout_;
  cgroup::Paths cgroups_;
  std::int64_t oom_kills_before_;
  /// Until the caller has been told of the end.
  std::optional<Family> family_;
  std::optional<Handshake> handshake_;
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  bool timed_out_ = false;
  EventLoop::Watch watch_;
  EventLoop::Watch timer_;
};

}  // namespace hutch::container
