#pragma once

#include <sys/types.h>

#include "base/fd.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/spec.hpp"

// A helper is a process on the host that works for one container, such as its gateway. It shares
// the container's limits on memory and CPU. It is not frozen with the container, does not count
// against its pids, and cannot be seen from inside. So in v2, an outer cgroup holds the container's
// own and one for the helpers.
namespace hutch::cgroup {

/// Whether any of these limits is one that helpers share.
bool limits_helpers(const spec::Limits& limits);

/// Makes the v2 cgroup of `paths` the outer one, and puts the container's below it.
Paths leave_room_for_helpers(Paths paths);
bool has_room_for_helpers(const Paths& paths);
/// The cgroups that hold both the container and its helpers, if it can have any.
Paths including_helpers(Paths paths);

/// Moves a child of the caller into the cgroups. They must exist, and have room for helpers.
void add_helper(const Paths& paths, pid_t pid);
/// Moves it out again, so that it can outlive them.
void release_helper(const Paths& paths, pid_t pid);

/// Opens the file that shows the current limit on memory, if the host has one.
Fd try_open_memory_limit(const Paths& paths);

}  // namespace hutch::cgroup
