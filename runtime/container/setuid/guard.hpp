#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

#include "base/event_loop.hpp"
#include "base/spawn.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/setuid/calls.hpp"
#include "runtime/spec/spec.hpp"

// In a bind, a container's root is the host's root. A setuid or setgid file that it left there, or
// one with capabilities, would give its rights to any user of the host. The container's own files
// may be such, since packages install them.
//
// So a seccomp filter passes the few calls that can make one to the supervisor, which carries them
// out itself unless the file is the host's. Those that a bind has already are made read-only.
namespace hutch::container {

/// The spec's mounts, and a read-only bind over each setuid or setgid file, and each program with
/// capabilities, that its writable binds hold. A write takes those rights from a file, but a write
/// through mmap(2) does not, and no filter can tell which file is being mapped.
std::vector<spec::Mount> protect_setuid_files(const spec::Spec& spec);

/// A rootless container needs no guard, since its files can grant no more than its user has. One
/// without seccomp cannot be guarded: it can create a user namespace, and have overlayfs copy such
/// a file. One that joins another's namespaces may reach that one's binds.
bool needs_setuid_guard(const spec::Spec& spec);

/// Whether it can write to a place where the host's users could run a setuid file.
bool has_exposed_bind(const spec::Spec& spec);

/// Answers the filter's notifications, one at a time, each in a child process.
class SetuidGuard {
 public:
  /// Create it before any of the container's code runs. The children start in `leaf`, so that they
  /// count against the container's limits.
  SetuidGuard(EventLoop& loop, Reaper& reaper, pid_t init, cgroup::Paths cgroups, BorrowedFd leaf);
  SetuidGuard(const SetuidGuard&) = delete;
  SetuidGuard& operator=(const SetuidGuard&) = delete;
  ~SetuidGuard();

  /// Takes the listener of one command's filter.
  void listen(Fd listener);

 private:
  void await_notification();
  void receive();
  void start_worker(BorrowedFd listener, const seccomp_notif& call);

  EventLoop& loop_;
  Reaper& reaper_;
  cgroup::Paths cgroups_;
  BorrowedFd leaf_;
  MountIds own_mounts_;
  std::map<int, Fd> listeners_;
  /// An epoll instance for the listeners, so that one watch stands for all.
  Fd ready_;
  EventLoop::Watch watch_;
  std::optional<Child> worker_;
};

}  // namespace hutch::container
