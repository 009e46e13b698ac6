#pragma once

#include <chrono>
#include <optional>

#include "hutch/service.hpp"
#include "runtime/sandbox/state/record.hpp"

// A sandbox's service settings, with its image's and the defaults filled in.
namespace hutch::sandbox {

/// Whether its test is "CMD" or "CMD-SHELL", and something to run.
bool has_command(const HealthCheck& check);

/// Returns `std::nullopt` if the sandbox has no check.
std::optional<HealthCheck> health_check_of(const Record& record);
int stop_signal_of(const Record& record);
std::chrono::milliseconds stop_timeout_of(const Record& record);

/// Whether only `last` keeps the sandbox from starting at boot, so that it must survive a power
/// cut.
bool must_stay_stopped(const Record& record, const State& last);
/// As in Docker, this is never true of a sandbox that has not run yet.
bool starts_at_boot(const Record& record, const State& last);

/// The state of a sandbox whose run, last seen as `last`, has just ended.
State state_after_run(const State& last, const ExitStatus& exit);

}  // namespace hutch::sandbox
