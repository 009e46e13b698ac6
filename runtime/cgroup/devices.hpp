#pragma once

#include <span>

#include "base/fd.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

/// Denies the processes in and below a v2 cgroup every device that the rules do not allow.
void restrict_devices(BorrowedFd cgroup, std::span<const spec::DeviceRule> rules);

/// Detaches our rules from a cgroup that will stay. Rules that others attached are left.
void remove_device_rules(BorrowedFd cgroup);

}  // namespace hutch::cgroup
