#pragma once

#include "hutch/state.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// Fills in the fields of `stats` from `cpu_user_usec` on. Those of a sandbox that has just stopped
/// stay at zero.
void add_counters(const Record& record, const State& state, SandboxStats& stats);

}  // namespace hutch::sandbox
