#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

// Health checks, restart policies and stopping, for sandboxes that run a service.
namespace hutch {

inline constexpr std::chrono::seconds default_stop_timeout{10};
/// Waits for as long as the command takes to stop.
inline constexpr std::chrono::milliseconds no_stop_timeout = std::chrono::years(100);

enum class HealthStatus { starting, healthy, unhealthy };

constexpr const char* name_of(HealthStatus status) {
  constexpr std::array names = {"starting", "healthy", "unhealthy"};
  return names.at(static_cast<std::size_t>(status));
}

/// A command that tells whether a sandbox works. In an image's, 0 stands for the default.
struct HealthCheck {
  /// As in an image: "CMD" and a program's arguments, or "CMD-SHELL" and a script.
  std::vector<std::string> test{};
  std::chrono::milliseconds interval{};
  std::chrono::milliseconds timeout{};
  std::chrono::milliseconds start_period{};
  std::chrono::milliseconds start_interval{};
  std::int64_t retries = 0;

  bool operator==(const HealthCheck&) const = default;
};

/// One run of a health check.
struct HealthResult {
  std::chrono::system_clock::time_point start{};
  std::chrono::system_clock::time_point end{};
  /// -1 if the check timed out or could not be run.
  int exit_code = 0;
  /// The first 4096 bytes of its stdout and stderr, as UTF-8.
  std::string output{};
};

struct Health {
  /// As in Docker, a sandbox whose command has ended is `unhealthy`.
  HealthStatus status = HealthStatus::starting;
  std::int64_t failing_streak = 0;
  /// The last five results, oldest first.
  std::vector<HealthResult> log{};
};

struct RestartPolicy {
  enum class Mode { no, on_failure, always, unless_stopped };

  Mode mode = Mode::no;
  /// For `on_failure`. 0 means no limit.
  std::int64_t max_retries = 0;

  bool operator==(const RestartPolicy&) const = default;
};

constexpr const char* name_of(RestartPolicy::Mode mode) {
  constexpr std::array names = {"no", "on-failure", "always", "unless-stopped"};
  return names.at(static_cast<std::size_t>(mode));
}

/// What `Sandbox::wait_until` waits for.
enum class WaitCondition {
  not_running,  ///< It is stopped, or its command ends, even if the restart policy runs it again.
  stopped,      ///< It is stopped, and no restart is due.
  next_exit,    ///< Its command ends. If it is not running, this waits for the next run.
  removed,
  running,
  healthy,
  unhealthy,
};

/// For the main process of a systemd service with `Delegate=yes`. Moves this process to a child of
/// the service's cgroup, so that the sandboxes that it starts from now on are inside the service.
/// Returns false, and does nothing, if its cgroup was not delegated.
HUTCH_EXPORT Result<bool> use_delegated_cgroup();

}  // namespace hutch
