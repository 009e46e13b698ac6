#pragma once

#include <sys/types.h>

#include <memory>

#include "base/event_loop.hpp"
#include "runtime/cgroup/cgroup.hpp"

namespace hutch::container {

/// An exec'd command and all that it starts, however they detach themselves.
///
/// They share a leaf cgroup. In a container without cgroups they share a cgroup namespace that no
/// other process has: it is inherited just the same, and leaving it takes CAP_SYS_ADMIN.
class Family {
 public:
  explicit Family(cgroup::Cgroup& cgroup) : leaf_(cgroup.take_leaf()) {}

  /// Where the first member is to be born. If it is empty, that must make its own cgroup namespace.
  [[nodiscard]] BorrowedFd cgroup() const { return leaf_ ? leaf_->fd() : BorrowedFd(); }
  /// Call it before the first member runs any of the container's code.
  void found(pid_t first_member);

  void kill();
  /// After `kill`: whether all have ended. If not, `watch` tells when to ask again.
  [[nodiscard]] bool ended();
  [[nodiscard]] EventLoop::Watch watch(EventLoop& loop, EventLoop::Callback callback) const;

 private:
  /// False if there was none left.
  bool kill_by_namespace() const;

  std::shared_ptr<cgroup::Leaf> leaf_;
  /// While it is open, no other namespace can get its number.
  Fd namespace_;
};

}  // namespace hutch::container
