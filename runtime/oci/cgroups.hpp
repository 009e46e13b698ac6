#pragma once

#include <string>

#include "base/fd.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/oci/config/config.hpp"

namespace hutch::oci {

/// Where linux.cgroupsPath leads. Nowhere for a rootless caller who may not write there. With
/// systemd's driver, this also starts the scope.
cgroup::Paths place_cgroups(const Config& config, const std::string& id, bool use_systemd);

/// A stopped container's cgroup is empty, but its `delete` would kill whoever had moved in. So the
/// cgroup names its container's state directory, and is taken for as long as that exists.
void require_unclaimed(const cgroup::Paths& paths, const std::string& state_directory);
void claim(BorrowedFd cgroup, const std::string& state_directory);
/// For a v2 cgroup that outlives its container.
void hand_back(const std::string& cgroup);

/// Creates what is missing of them, and writes these settings.
void apply_tuning(const spec::Tuning& tuning, const cgroup::Paths& paths);

/// The config's rules, and after them those for the devices that every container has.
void apply_device_rules(const Config& config, BorrowedFd cgroup);

/// Turns mounts of the types "cgroup" and "cgroup2" into what shows the container's own.
void show_cgroups(spec::Spec& spec, const cgroup::Paths& paths);

}  // namespace hutch::oci
