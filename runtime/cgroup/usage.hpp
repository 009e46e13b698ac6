#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/cgroup/paths.hpp"

// Usage counters, which any process may read. A cgroup that no longer exists reads as zero.
namespace hutch::cgroup {

struct Usage {
  std::int64_t cpu_microseconds = 0;
  /// Without the file cache that the kernel would drop first, as Docker counts it.
  std::int64_t memory_bytes = 0;
  std::int64_t pids = 0;
};

/// What engines ask a runtime for. Times are in nanoseconds, and a limit that is not set is
/// missing.
struct Statistics {
  std::int64_t cpu_time = 0;
  std::int64_t user_time = 0;
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
  std::int64_t throttled_time = 0;
  /// This includes the file cache.
  std::int64_t memory = 0;
  std::int64_t peak_memory = 0;
  std::optional<std::int64_t> memory_limit;
  /// All of memory.stat.
  std::map<std::string, std::int64_t> memory_counters;
  std::int64_t pids = 0;
  std::optional<std::int64_t> pids_limit;
};

Statistics read_statistics(const Paths& paths);
Usage read_usage(const Paths& paths);
/// How many processes the kernel has killed for want of memory.
std::int64_t count_oom_kills(const Paths& paths);
bool is_frozen(const Paths& paths);

/// Looks `key` up in a file with a "KEY NUMBER" on each line.
std::optional<std::int64_t> find_counter(std::string_view content, std::string_view key);

/// Returns a file of a cgroup, or an empty string if there is no such file or no such cgroup.
std::string read_if_present(const std::string& directory, const char* file);

}  // namespace hutch::cgroup
