#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/cgroup/paths.hpp"

// Creates cgroups and enables their controllers. Any part of an engine's path may exist already.
namespace hutch::cgroup {

/// Drops the directories that the caller could not create or use. If that includes v2's, the result
/// is empty.
Paths keep_permitted(Paths paths);

/// Returns the directories that already exist. Throws if the cgroup is in use or frozen.
std::vector<std::string> find_existing(const Paths& paths);

/// Creates the missing directories, with `controllers` enabled besides the usual ones.
void create_all(const Paths& paths, const std::set<std::string>& controllers);

/// Creates the v1 directories that are missing, ready to take processes.
void create_legacy(const Paths& paths);

/// Enables memory, cpu, pids and `further` for a v2 cgroup's children, as far as it has them. If
/// one cannot be enabled, the error comes later, from the limit that needs it.
///
/// A cgroup that holds processes can enable none. If it is the root of a container's own cgroup
/// namespace, they are first moved to a child of it, `init`.
void enable_controllers(const std::string& directory, std::set<std::string> further = {});

}  // namespace hutch::cgroup
