#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

#include "base/fd.hpp"

// Ways to make a child without starting a program. They are only for Hutch's own single-threaded
// helpers, because the library never forks.
namespace hutch {

struct ForkOptions {
  /// Extra CLONE_ flags.
  std::uint64_t flags = 0;
  /// The v2 cgroup that the child starts in. If it is empty, the child starts in ours.
  BorrowedFd cgroup;
};

/// Returns the child's pid, and 0 in the child.
pid_t fork_with(const ForkOptions& options);

/// Runs `body` in a child, waits for it, and throws what it threw. The child shares our memory and
/// descriptors, which costs a fraction of a fork. The namespaces, cgroups and ids that it takes on
/// are its own. It must stay out of a sandbox's pid and mount namespaces.
void run_in_vfork(const ForkOptions& options, const std::function<void()>& body);

/// A change of ids resets whether a process is dumpable, for all that share its memory. The
/// destructor puts that back.
class DumpableGuard {
 public:
  DumpableGuard();
  DumpableGuard(const DumpableGuard&) = delete;
  DumpableGuard& operator=(const DumpableGuard&) = delete;
  ~DumpableGuard();

 private:
  bool was_dumpable_;
};

/// Throws the error of a fork that failed.
[[noreturn]] void fail_to_fork(int error_number);

}  // namespace hutch
