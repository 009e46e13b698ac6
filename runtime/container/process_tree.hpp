#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/event_loop.hpp"
#include "runtime/cgroup/cgroup.hpp"

namespace hutch::container {

/// An exec'd command and all that it starts, however they detach themselves.
///
/// They share a leaf cgroup. In a container without cgroups they share a cgroup namespace that no
/// other process has: it is inherited just the same, and leaving it takes CAP_SYS_ADMIN.
class ProcessTree {
 public:
  /// `process` is the member's directory in /proc, which stands for it even if its pid is reused.
  using Visitor = std::function<void(pid_t pid, BorrowedFd process)>;

  explicit ProcessTree(cgroup::Cgroup& cgroup);

  /// The cgroup to create the first process in. If it is empty, that process must create its own
  /// cgroup namespace.
  [[nodiscard]] BorrowedFd cgroup() const { return leaf_ ? leaf_->fd() : BorrowedFd(); }
  /// Call it before the first member runs any of the container's code.
  void set_first_process(pid_t pid);
  [[nodiscard]] std::chrono::steady_clock::duration age() const;

  /// Uses none of our descriptors, so a child that has closed them may call it.
  void for_each_member(const Visitor& visit) const;
  /// Without a cgroup, this searches all of the host's processes.
  [[nodiscard]] bool empty() const;
  /// On a hybrid host, the kernel counts only for the whole container.
  [[nodiscard]] std::int64_t count_oom_kills() const;

  /// Signals each member once. `group` is 0, or a process group that is known to be theirs.
  void signal(int number, pid_t group) const;
  void kill();
  /// Call it after `kill`. If some processes have not ended, `watch` tells when to ask again.
  [[nodiscard]] bool ended();
  [[nodiscard]] EventLoop::Watch watch(EventLoop& loop, EventLoop::Callback callback) const;

 private:
  void for_each_in_leaf(const Visitor& visit) const;
  void for_each_in_namespace(const Visitor& visit) const;
  /// Returns false if no process was left.
  bool kill_by_namespace() const;

  std::shared_ptr<cgroup::Leaf> leaf_;
  /// The container's cgroups, except that the v2 directory is the leaf's.
  cgroup::Paths paths_;
  /// The end of that directory's path, from the container's name on. /proc shows this part in any
  /// cgroup namespace.
  std::string leaf_suffix_;
  /// While it is open, no other namespace can get its number.
  Fd namespace_;
  ino_t namespace_number_ = 0;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace hutch::container
