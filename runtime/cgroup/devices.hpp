#pragma once

#include <span>

#include "base/fd.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

/// Denies the processes in and below a v2 cgroup every device that the rules do not allow.
void restrict_devices(BorrowedFd cgroup, std::span<const spec::DeviceRule> rules);

/// Undoes that, for a cgroup that is going to stay. Others' rules are left.
void lift_device_rules(BorrowedFd cgroup);

}  // namespace hutch::cgroup
