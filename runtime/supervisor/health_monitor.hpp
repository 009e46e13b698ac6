#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/event_loop.hpp"
#include "base/relay.hpp"
#include "hutch/service.hpp"
#include "runtime/container/exec.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// Runs a container's health check again and again, one at a time. It must be destroyed before the
/// container.
class HealthMonitor {
 public:
  /// `on_result` is called after each check. `health` must outlive this, and is updated before
  /// then.
  HealthMonitor(EventLoop& loop, container::Reaper& reaper, container::Container& container,
                const Record& record, Health& health,
                std::function<void(HealthStatus before)> on_result);
  HealthMonitor(const HealthMonitor&) = delete;
  HealthMonitor& operator=(const HealthMonitor&) = delete;

  /// No check starts in a frozen container, and one that has started does not time out there.
  void set_frozen(bool frozen);

 private:
  [[nodiscard]] std::chrono::milliseconds uptime() const;
  void schedule();
  void start_check();
  void keep_output(std::string_view chunk);
  void end_check(const ExitStatus& status);
  void report(int exit_code, std::string output);

  EventLoop& loop_;
  container::Reaper& reaper_;
  container::Container& container_;
  HealthCheck check_;
  spec::Process process_;
  Health& health_;
  std::function<void(HealthStatus)> on_result_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool is_frozen_ = false;
  /// A check fell due while the container was frozen.
  bool is_overdue_ = false;

  HealthResult result_;
  bool in_start_period_ = false;
  std::optional<Relay> output_;
  std::optional<container::Exec> exec_;
  EventLoop::Watch timer_;
};

}  // namespace hutch::sandbox
