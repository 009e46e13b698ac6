#pragma once

#include "runtime/cgroup/paths.hpp"

namespace hutch::cgroup {

/// Has the kernel take back all the memory that it can: the file cache, and the rest if the cgroup
/// may swap. It blocks until that is done or a signal comes. Does nothing without a memory cgroup,
/// or on v2 before Linux 5.19.
void reclaim_memory(const Paths& paths);

}  // namespace hutch::cgroup
