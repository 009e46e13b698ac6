#pragma once

#include "base/json.hpp"
#include "base/process_identity.hpp"
#include "runtime/cgroup/paths.hpp"

// How a process and its cgroups are recorded, by sandboxes and by hutch-oci. Never rename a field.

namespace hutch::cgroup {
HUTCH_JSON_OBJECT(Paths, key("unified", self.unified), key("memory", self.memory),
                  key("cpu", self.cpu), key("pids", self.pids), key("others", self.others))
}  // namespace hutch::cgroup

namespace hutch {
HUTCH_JSON_OBJECT(ProcessIdentity, key("pid", self.pid), key("start_time", self.start_time),
                  key("pid_namespace", self.pid_namespace), key("boot_id", self.boot_id))
}  // namespace hutch
