#pragma once

#include <string>

#include "base/fd.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/oci/config/config.hpp"

namespace hutch::oci {

/// Returns the cgroups that linux.cgroupsPath names. They are empty for a rootless caller who may
/// not write there. With systemd's driver, this also starts the scope.
cgroup::Paths place_cgroups(const Config& config, const std::string& id, bool use_systemd);

/// A stopped container's cgroup is empty, but its `delete` would kill any container that had moved
/// in. So the cgroup names its container's state directory, and is claimed while that exists.
void require_unclaimed(const cgroup::Paths& paths, const std::string& state_directory);
void claim(BorrowedFd cgroup, const std::string& state_directory);
/// Removes the claim and our device rules from a v2 cgroup that outlives its container.
void release_claim(const std::string& cgroup);

/// Creates the cgroups that are missing, and writes these settings.
void apply_tuning(const spec::Tuning& tuning, const cgroup::Paths& paths);

/// Loads the config's rules, followed by those for the devices that every container has.
void apply_device_rules(const Config& config, BorrowedFd cgroup);

/// Replaces mounts of the types "cgroup" and "cgroup2" with ones that show the container's cgroups.
void show_cgroups(spec::Spec& spec, const cgroup::Paths& paths);

}  // namespace hutch::oci
