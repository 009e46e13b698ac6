#pragma once

namespace hutch::cgroup {

/// Mounts the caller's v2 cgroup at /run/hutch/cgroup, unless it is there. This is for a host that
/// mounts only v1, as Docker does in its containers on a hybrid host. The mount stays.
void mount_own_tree();

}  // namespace hutch::cgroup
