#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/resources.hpp"

// A weight or a protection of memory counts only among sibling cgroups. A container below a scope
// has no rival there, so the scope needs them too. systemd must be the one to write them, since it
// resets a scope's files at each reload.
namespace hutch::cgroup {

/// By systemd's names. For a single device, a space and its path follow the name.
using ScopeProperties = std::map<std::string, std::uint64_t>;

/// Those that are not set have their defaults.
ScopeProperties properties_for(const spec::Limits& limits);

/// Returns what the cgroups above `paths` must be given in order to match them.
ScopeProperties properties_missing_above(const Paths& paths);

}  // namespace hutch::cgroup
