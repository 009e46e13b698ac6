#pragma once

namespace hutch::cgroup {

/// A cgroup that holds a process cannot pass controllers on, so a service keeps its own processes
/// in a child of this name. The cgroups of the sandboxes that they start go beside it.
inline constexpr const char* service_leaf = "hutch-supervisors";

/// Moves this process to that child, if systemd has delegated our cgroup. Returns whether it has.
bool enter_service_leaf();

}  // namespace hutch::cgroup
