#pragma once

#include "base/json.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/sandbox/owner.hpp"

// How a process and its cgroups are recorded, by sandboxes and by hutch-oci. Never rename a field.

namespace hutch::cgroup {
HUTCH_JSON_FIELDS(Paths, unified, memory, cpu, pids, others)
}  // namespace hutch::cgroup

namespace hutch::sandbox {
HUTCH_JSON_FIELDS(Owner, pid, start_time, pid_namespace, boot_id)
}  // namespace hutch::sandbox
