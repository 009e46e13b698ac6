#include "runtime/core/counters.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/proc_files.hpp"

namespace hutch::sandbox {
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

}  // namespace

void add_counters(const Record& record, const State& state, SandboxStats& stats) {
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

}  // namespace hutch::sandbox
