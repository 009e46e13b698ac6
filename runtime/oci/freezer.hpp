#pragma once

#include "runtime/cgroup/paths.hpp"

// hutch-oci pauses with cgroup v2. Other programs may freeze a container with v1's freezer, or
// freeze a cgroup above it.
namespace hutch::oci {

/// Whether it is frozen in any of these ways.
bool is_paused(const cgroup::Paths& paths);

/// A process that v1's freezer holds does not even die until this is called.
void thaw_legacy(const cgroup::Paths& paths);

}  // namespace hutch::oci
