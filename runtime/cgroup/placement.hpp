#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/cgroup/paths.hpp"

// Cgroups at a path that an engine chose, any part of which may exist already.
namespace hutch::cgroup {

/// Without the directories that the caller could not create or use. Without v2's, it is empty.
Paths keep_permitted(Paths paths);

/// Those that are there already. Throws if one is in use or frozen.
std::vector<std::string> find_existing(const Paths& paths);

/// Creates what is missing, and hands `controllers` down to it besides the usual ones.
void create_all(const Paths& paths, const std::set<std::string>& controllers);

}  // namespace hutch::cgroup
