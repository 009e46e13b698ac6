#pragma once

#include <optional>

#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "runtime/container/children.hpp"

namespace hutch::container {

/// A process outside a container that kills it when the supervisor dies. The init does that where
/// there is one. A command in its place cannot be trusted to, since it can clear its parent-death
/// signal, and in a shared pid namespace its death would not end the other processes.
class Watchdog {
 public:
  /// Both descriptors must outlive this. `cgroup` is the container's v2 directory, or empty.
  Watchdog(Reaper& reaper, BorrowedFd first_process, BorrowedFd cgroup);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  /// Kills the container, and then the watchdog.
  ~Watchdog();

  void kill_container() const noexcept;

 private:
  Reaper& reaper_;
  BorrowedFd first_process_;
  /// It is opened early, so that killing cannot fail for lack of a descriptor.
  Fd kill_file_;
  std::optional<Child> process_;
};

}  // namespace hutch::container
