#include <algorithm>

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/proc_files.hpp"
#include "runtime/core/impl.hpp"

// What a running sandbox uses, from its cgroups and its network interfaces.
namespace hutch {
namespace {

/// Each line of /proc/PID/net/dev has a name, eight counters for what came in, and eight for what
/// went out.
std::vector<InterfaceStats> read_interface_counters(pid_t pid) {
  constexpr std::size_t per_direction = 8;
  const std::string table =
      container::read_proc_file(current_directory, fmt::format("/proc/{}/net/dev", pid));
  std::vector<InterfaceStats> interfaces;
  for (const std::string_view line : split(table, '\n')) {
    const Cut parts = cut(line, ':');
    std::vector<std::int64_t> counters;
    for (const std::string_view word : split(parts.after.value_or(""), ' ')) {
      if (!word.empty()) {
        counters.push_back(parse_integer<std::int64_t>(word).value_or(0));
      }
    }
    const auto traffic_at = [&](std::size_t first) {
      return Traffic{counters[first], counters[first + 1], counters[first + 2],
                     counters[first + 3]};
    };
    if (counters.size() >= 2 * per_direction && trim(parts.before) != "lo") {
      interfaces.push_back(
          {std::string(trim(parts.before)), traffic_at(0), traffic_at(per_direction)});
    }
  }
  return interfaces;
}

/// Fills in the fields of `stats` from `cpu_user_usec` on. Those of a sandbox that has just stopped
/// stay at zero.
void add_counters(const sandbox::Record& record, const sandbox::State& state, SandboxStats& stats) {
  using sandbox::NetworkMode;
  constexpr std::int64_t per_microsecond = 1000;
  const cgroup::Statistics all = cgroup::read_statistics(cgroup::including_helpers(record.cgroups));
  // This reading is later than that of the total.
  stats.cpu_user_usec = std::min(all.user_time / per_microsecond, stats.cpu_usage_usec);
  stats.cpu_periods = all.periods;
  stats.cpu_throttled_periods = all.throttled_periods;
  stats.cpu_throttled_usec = all.throttled_time / per_microsecond;
  const auto cache = all.memory_counters.find(
      record.cgroups.memory.empty() ? "inactive_file" : "total_inactive_file");
  stats.memory_cache_bytes = cache != all.memory_counters.end() ? cache->second : 0;
  const NetworkMode mode = record.settings.network_mode();
  if (has_processes(state.status) && mode != NetworkMode::host && mode != NetworkMode::container) {
    stats.interfaces = read_interface_counters(state.pid);
  }
}

/// Returns `std::nullopt` unless the sandbox is running.
std::optional<SandboxStats> read_stats(const sandbox::Handle& handle) {
  const auto directory = handle.store().try_open(handle.record().id);
  const auto record =
      directory && directory->try_connect() ? directory->try_read_record() : std::nullopt;
  if (!record || record->damaged) {
    return std::nullopt;
  }
  cgroup::require_cgroups(record->cgroups, "measuring a sandbox");
  const cgroup::Usage usage = cgroup::read_usage(record->cgroups);
  SandboxStats stats{.id = record->id,
                     .name = record->name,
                     .cpu_usage_usec = usage.cpu_microseconds,
                     .memory_bytes = usage.memory_bytes,
                     .memory_limit = record->settings.limits.memory,
                     .pids = usage.pids,
                     .pids_limit = record->settings.limits.pids};
  add_counters(*record, directory->read_state(), stats);
  return stats;
}

}  // namespace

Result<std::vector<SandboxStats>> SandboxStore::stats(const std::vector<Sandbox>& sandboxes,
                                                      std::chrono::milliseconds interval) {
  return guarded([&] {
    if (interval.count() <= 0) {
      fail(ErrorCode::invalid_argument, "the interval must be more than 0");
    }
    const auto start = std::chrono::steady_clock::now();
    std::map<std::string, std::int64_t> used_before;
    for (const Sandbox& sandbox : sandboxes) {
      if (const auto first = read_stats(Core::handle_of(sandbox))) {
        used_before[first->id] = first->cpu_usage_usec;
      }
    }
    wait_interruptibly({}, interval);
    const std::chrono::duration<double, std::micro> elapsed =
        std::chrono::steady_clock::now() - start;
    std::vector<SandboxStats> readings;
    for (const Sandbox& sandbox : sandboxes) {
      if (auto second = read_stats(Core::handle_of(sandbox))) {
        // A restart in between sets the counter back.
        const auto used =
            std::max<std::int64_t>(second->cpu_usage_usec - used_before[second->id], 0);
        second->cpu_percent = 100 * static_cast<double>(used) / elapsed.count();
        readings.push_back(std::move(*second));
      }
    }
    return readings;
  });
}

Result<SandboxStats> Sandbox::stats(std::chrono::milliseconds interval) const {
  return guarded([&] {
    impl_->handle.current_record().require_intact();
    (void)impl_->handle.running_state();
    const std::vector<SandboxStats> readings = unwrap(SandboxStore::stats({*this}, interval));
    if (readings.empty()) {
      impl_->handle.fail_not_running();
    }
    return readings.front();
  });
}

}  // namespace hutch
