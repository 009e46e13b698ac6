#include "runtime/sandbox/state/service.hpp"

#include <csignal>

#include "base/signals.hpp"
#include "base/timestamp.hpp"

namespace hutch::sandbox {

bool has_command(const HealthCheck& check) {
  return check.test.size() > 1 && (check.test[0] == "CMD" || check.test[0] == "CMD-SHELL");
}

std::optional<HealthCheck> health_check_of(const Record& record) {
  using std::chrono::seconds;
  const HealthCheck check =
      merge_health_checks(record.settings.service.health_check,
                          record.image_config.healthcheck.value_or(HealthCheck{}));
  // As in Docker, a test of an unknown kind counts as "NONE".
  if (!has_command(check)) {
    return std::nullopt;
  }
  return merge_health_checks(check, {.interval = seconds(30),
                                     .timeout = seconds(30),
                                     .start_interval = seconds(5),
                                     .retries = 3});
}

int stop_signal_of(const Record& record) {
  const int own = record.settings.service.stop_signal;
  if (own != 0 || record.image_config.stop_signal.empty()) {
    return own != 0 ? own : SIGTERM;
  }
  try {
    return parse_signal(record.image_config.stop_signal);
  } catch (const Error&) {
    return SIGTERM;  // The image names no valid signal.
  }
}

std::chrono::milliseconds stop_timeout_of(const Record& record) {
  return record.settings.service.stop_timeout.value_or(default_stop_timeout);
}

bool must_stay_stopped(const Record& record, const State& last) {
  return record.settings.service.restart.mode == RestartPolicy::Mode::unless_stopped &&
         last.stopped_on_request;
}

bool starts_at_boot(const Record& record, const State& last) {
  using enum RestartPolicy::Mode;
  const RestartPolicy::Mode mode = record.settings.service.restart.mode;
  return (mode == always || mode == unless_stopped) && last.status != Status::created &&
         !must_stay_stopped(record, last);
}

State state_after_run(const State& last, const ExitStatus& exit) {
  State ended{.status = Status::exited,
              .started_at = last.started_at,
              .finished_at = now_in_nanoseconds(),
              .exit = exit,
              .health = last.health,
              .restart_count = last.restart_count};
  if (ended.health) {
    ended.health->status = HealthStatus::unhealthy;
  }
  return ended;
}

}  // namespace hutch::sandbox
