#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/channel.hpp"
#include "base/event_loop.hpp"
#include "base/fd.hpp"

// Forks and reaps child processes. This is only for Hutch's own single-threaded helpers, because
// the library never forks.
namespace hutch::container {

struct ForkOptions {
  /// Extra CLONE_ flags.
  std::uint64_t flags = 0;
  /// The v2 cgroup that the child starts in. If it is empty, the child starts in ours.
  BorrowedFd cgroup;
};

/// Runs `body` in a child, which then exits. What it throws is sent over `report`.
pid_t fork_process(const ForkOptions& options, const Channel& report,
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
