#pragma once

#include <set>
#include <string>

namespace hutch::cgroup {

/// Offers a v2 cgroup's children those of memory, cpu, pids and `further` that it has. If one
/// cannot be offered, the limit that needs it says so later.
///
/// A cgroup that holds processes can offer none. If it is the root of a container's own cgroup
/// namespace, they are first moved to a child of it, `init`.
void hand_down_controllers(const std::string& directory, std::set<std::string> further = {});

}  // namespace hutch::cgroup
