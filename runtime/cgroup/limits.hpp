#pragma once

#include <string>

#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

bool host_has_swap();

/// Whether the user asked for any limit.
bool is_requested(const spec::Limits& limits);

/// Their CPU shares as cgroup v2 has them, with 100 for 1024. The two are proportional, so
/// sandboxes split the CPU in the same way on every host.
std::int64_t cpu_weight_of(const spec::Limits& limits);

/// On a hybrid host, adds the v1 cgroups that these limits need besides the usual three. They slow
/// a start down, so a container without such limits does not get them.
Paths with_cgroups_for(const spec::Limits& limits, Paths paths);

/// Throws, with the fix, if there are no cgroups. `purpose` is as in "pausing".
void require_cgroups(const Paths& paths, std::string_view purpose);

/// Makes these the limits of existing cgroups. One that the host cannot enforce is an error.
/// They have had the limits `previous` so far, and one that is in neither is not written.
void write_limits(const Paths& paths, const spec::Limits& limits, const spec::Limits& previous);

/// Repeats the limits in a leaf, where runtimes such as Node look for them to size themselves.
void repeat_limits(const Paths& paths, const std::string& leaf, const spec::Limits& limits,
                   const spec::Limits& previous);

}  // namespace hutch::cgroup
