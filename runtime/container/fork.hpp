#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "base/channel.hpp"
#include "base/fd.hpp"

// For Hutch's own single-threaded helpers only. The library never forks.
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

}  // namespace hutch::container
