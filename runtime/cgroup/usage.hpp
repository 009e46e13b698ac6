#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/cgroup/paths.hpp"

// Readings that any process may take. A cgroup that is gone reads as idle.
namespace hutch::cgroup {

struct Usage {
  std::int64_t cpu_microseconds = 0;
  /// Without the file cache that the kernel would drop first, as Docker counts it.
  std::int64_t memory_bytes = 0;
  std::int64_t pids = 0;
};

Usage read_usage(const Paths& paths);
/// How many processes the kernel has killed for want of memory.
std::int64_t count_oom_kills(const Paths& paths);
bool is_frozen(const Paths& paths);

/// From a file with a "KEY NUMBER" on each line.
std::optional<std::int64_t> find_counter(std::string_view content, std::string_view key);

}  // namespace hutch::cgroup
