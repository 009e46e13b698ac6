#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hutch/config.hpp"
#include "hutch/service.hpp"

// How a sandbox is checked, restarted and stopped. The rules are Docker's.
namespace hutch::sandbox {

/// An empty or zero field leaves the choice to the image, or else to the default.
struct ServiceSettings {
  HealthCheck health_check;
  RestartPolicy restart;
  int stop_signal = 0;
  std::optional<std::chrono::milliseconds> stop_timeout;
};

ServiceSettings make_service_settings(const SandboxConfig& config);

/// `auto_remove` says whether the sandbox has that setting, which rules out restarts.
RestartPolicy parse_restart_policy(std::string_view text, bool auto_remove);

/// Fills the empty fields of `own` from `fallback`.
HealthCheck merge_health_checks(HealthCheck own, const HealthCheck& fallback);

/// `in_start_period` says whether the check began then. Its failure does not count until a check
/// has passed.
void add_health_result(Health& health, HealthResult result, const HealthCheck& check,
                       bool in_start_period);
/// The pause before the next check, when the sandbox has run for `uptime`.
std::chrono::milliseconds next_check_delay(const HealthCheck& check, HealthStatus status,
                                           std::chrono::milliseconds uptime);

bool should_restart(const RestartPolicy& policy, int exit_code, std::int64_t restart_count);
/// `last_delay` is 0 before the first restart. `uptime` is how long the run lasted.
std::chrono::milliseconds next_restart_delay(std::chrono::milliseconds last_delay,
                                             std::chrono::milliseconds uptime);

}  // namespace hutch::sandbox
