#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "base/event_loop.hpp"

namespace hutch::container {

/// Reaps every child of this process, known or not: an init cannot finish dying while any process
/// of its namespace is a zombie of ours. Blocks SIGCHLD.
class Reaper {
 public:
  using Callback = std::function<void(int wait_status)>;

  explicit Reaper(EventLoop& loop);
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;

  /// `pid` cannot be reused until the callback has run.
  void on_exit(pid_t pid, Callback callback) { callbacks_[pid] = std::move(callback); }
  void forget(pid_t pid) { callbacks_.erase(pid); }

 private:
  void reap();

  Fd signals_;
  EventLoop::Watch watch_;
  std::map<pid_t, Callback> callbacks_;
};

}  // namespace hutch::container
