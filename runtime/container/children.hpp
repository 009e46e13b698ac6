#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <vector>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "base/fd.hpp"
#include "base/fork.hpp"

// Forks and reaps child processes. This is only for Hutch's own single-threaded helpers, because
// the library never forks.
namespace hutch::container {

/// Runs `body` in a child, which then exits. What it throws is sent over `report`.
pid_t fork_process(const ForkOptions& options, const Channel& report,
                   const std::function<void()>& body);

/// Ends the caller, and runs `body` in a new child of its parent, as `fork_process` would. That
/// first waits until `announce` has returned in the caller, and exits if it never does. With
/// CLONE_VM among the `flags`, it takes over the caller's memory, and so saves a copy.
/// `announce` has 32 KiB of stack.
[[noreturn]] void continue_in_sibling(int flags, const Channel& report,
                                      const std::function<void(pid_t)>& announce,
                                      const std::function<void()>& body);

/// Closes every descriptor above stderr, except these and the debug log. The owners of the closed
/// ones must never run their destructors, which holds in a child of `fork_process`.
void close_all_except(std::vector<BorrowedFd> kept);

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
