#include "runtime/config/service.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::sandbox {
namespace {

std::chrono::milliseconds parse_health_duration(const char* field,
                                                const SandboxConfig::Duration& text) {
  return in_context(field, [&] { return parse_duration(text.value_or("0")); });
}

HealthCheck make_health_check(const SandboxConfig& config) {
  HealthCheck check{
      .interval = parse_health_duration("health_interval", config.health_interval),
      .timeout = parse_health_duration("health_timeout", config.health_timeout),
      .start_period = parse_health_duration("health_start_period", config.health_start_period),
      .start_interval =
          parse_health_duration("health_start_interval", config.health_start_interval),
      .retries = config.health_retries.value_or(0)};
  if (check.retries < 0) {
    fail(ErrorCode::invalid_argument, "health_retries cannot be negative");
  }
  if (!config.health_argv.empty() && !config.health_cmd.empty()) {
    fail(ErrorCode::invalid_argument, "give either health_cmd or health_argv, not both");
  }
  if (!config.health_argv.empty()) {
    check.test = config.health_argv;
    check.test.insert(check.test.begin(), "CMD");
  } else if (!config.health_cmd.empty()) {
    check.test = {"CMD-SHELL", config.health_cmd};
  }
  if (config.no_healthcheck && check != HealthCheck{}) {
    fail(ErrorCode::invalid_argument, "no_healthcheck conflicts with the other health settings");
  }
  return config.no_healthcheck ? HealthCheck{.test = {"NONE"}} : check;
}

}  // namespace

ServiceSettings make_service_settings(const SandboxConfig& config) {
  ServiceSettings service{.health_check = make_health_check(config),
                          .restart = parse_restart_policy(config.restart, config.auto_remove)};
  if (!config.stop_signal.empty()) {
    service.stop_signal =
        in_context("stop_signal", [&] { return parse_signal(config.stop_signal); });
  }
  if (const SandboxConfig::Duration& text = config.stop_timeout) {
    service.stop_timeout = in_context(
        "stop_timeout", [&] { return *text == "-1" ? no_stop_timeout : parse_duration(*text); });
  }
  return service;
}

RestartPolicy parse_restart_policy(std::string_view text, bool auto_remove) {
  using enum RestartPolicy::Mode;
  if (text.empty() || text == name_of(no)) {
    return {};
  }
  const Cut parts = cut(text, ':');
  const auto retries = parse_integer<std::uint32_t>(parts.after.value_or("0"));
  for (const RestartPolicy::Mode mode : {on_failure, always, unless_stopped}) {
    if (parts.before != name_of(mode) || !retries || (parts.after && mode != on_failure)) {
      continue;
    }
    if (auto_remove) {
      fail(ErrorCode::invalid_argument,
           "a sandbox with --rm is removed when its command ends, so it cannot have a restart "
           "policy");
    }
    return {mode, *retries};
  }
  fail(ErrorCode::invalid_argument,
       "{} is not a restart policy; use no, on-failure[:N], always or unless-stopped", quote(text));
}

HealthCheck merge_health_checks(HealthCheck own, const HealthCheck& fallback) {
  const auto fill = [&]<class Field>(Field HealthCheck::*field) {
    if (own.*field == Field{}) {
      own.*field = fallback.*field;
    }
  };
  fill(&HealthCheck::test);
  fill(&HealthCheck::interval);
  fill(&HealthCheck::timeout);
  fill(&HealthCheck::start_period);
  fill(&HealthCheck::start_interval);
  fill(&HealthCheck::retries);
  return own;
}

void add_health_result(Health& health, HealthResult result, const HealthCheck& check,
                       bool in_start_period) {
  if (result.exit_code == 0) {
    health.status = HealthStatus::healthy;
    health.failing_streak = 0;
  } else if (health.status != HealthStatus::starting || !in_start_period) {
    ++health.failing_streak;
    if (health.failing_streak >= check.retries) {
      health.status = HealthStatus::unhealthy;
    }
  }
  constexpr std::size_t results_kept = 5;
  health.log.push_back(std::move(result));
  if (health.log.size() > results_kept) {
    health.log.erase(health.log.begin());
  }
}

std::chrono::milliseconds next_check_delay(const HealthCheck& check, HealthStatus status,
                                           std::chrono::milliseconds uptime) {
  if (status == HealthStatus::starting && uptime < check.start_period) {
    return std::min(check.start_interval, check.start_period - uptime);
  }
  return check.interval;
}

bool should_restart(const RestartPolicy& policy, int exit_code, std::int64_t restart_count) {
  if (policy.mode == RestartPolicy::Mode::on_failure) {
    return exit_code != 0 && (policy.max_retries == 0 || restart_count < policy.max_retries);
  }
  return policy.mode != RestartPolicy::Mode::no;
}

std::chrono::milliseconds next_restart_delay(std::chrono::milliseconds last_delay,
                                             std::chrono::milliseconds uptime) {
  constexpr std::chrono::milliseconds shortest(100);
  constexpr std::chrono::milliseconds longest = std::chrono::minutes(1);
  constexpr std::chrono::seconds stable_run(10);
  return uptime >= stable_run ? shortest : std::clamp(2 * last_delay, shortest, longest);
}

}  // namespace hutch::sandbox
