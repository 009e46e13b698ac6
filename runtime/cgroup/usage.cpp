#include "runtime/cgroup/usage.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"

namespace hutch::cgroup {
namespace {

std::int64_t read_number(const std::string& directory, const char* file) {
  return parse_integer<std::int64_t>(trim(read_if_present(directory, file))).value_or(0);
}

std::int64_t read_counter(const std::string& directory, const char* file, std::string_view key) {
  return find_counter(read_if_present(directory, file), key).value_or(0);
}

std::int64_t memory_in_use(const Paths& paths) {
  if (paths.memory.empty()) {
    return read_number(paths.unified, "memory.current") -
           read_counter(paths.unified, "memory.stat", "inactive_file");
  }
  return read_number(paths.memory, "memory.usage_in_bytes") -
         read_counter(paths.memory, "memory.stat", "total_inactive_file");
}

}  // namespace

std::string read_if_present(const std::string& directory, const char* file) {
  if (directory.empty()) {
    return "";
  }
  try {
    return try_read_file(current_directory, fmt::format("{}/{}", directory, file)).value_or("");
  } catch (const Error& error) {
    if (error.error_number() == ENODEV) {  // Removed between the lookup and the read.
      return "";
    }
    throw;
  }
}

std::optional<std::int64_t> find_counter(std::string_view content, std::string_view key) {
  for (const std::string_view line : split(content, '\n')) {
    if (const Cut field = cut(line, ' '); field.before == key) {
      return parse_integer<std::int64_t>(field.after.value_or(""));
    }
  }
  return std::nullopt;
}

Statistics read_statistics(const Paths& paths) {
  constexpr std::int64_t per_microsecond = 1000;
  const bool v1 = !paths.memory.empty();
  const std::string& memory = v1 ? paths.memory : paths.unified;
  const std::string& cpu = paths.cpu.empty() ? paths.unified : paths.cpu;
  const std::string& pids = paths.pids.empty() ? paths.unified : paths.pids;
  const auto limit = [](const std::string& directory, const char* file) {
    return parse_integer<std::int64_t>(trim(read_if_present(directory, file)));
  };
  Statistics statistics{
      .cpu_time = read_counter(paths.unified, "cpu.stat", "usage_usec") * per_microsecond,
      .user_time = read_counter(paths.unified, "cpu.stat", "user_usec") * per_microsecond,
      .periods = read_counter(cpu, "cpu.stat", "nr_periods"),
      .throttled_periods = read_counter(cpu, "cpu.stat", "nr_throttled"),
      .throttled_time = paths.cpu.empty()
                            ? read_counter(cpu, "cpu.stat", "throttled_usec") * per_microsecond
                            : read_counter(cpu, "cpu.stat", "throttled_time"),
      .memory = read_number(memory, v1 ? "memory.usage_in_bytes" : "memory.current"),
      .peak_memory = read_number(memory, v1 ? "memory.max_usage_in_bytes" : "memory.peak"),
      .memory_limit = limit(memory, v1 ? "memory.limit_in_bytes" : "memory.max"),
      .pids = read_number(pids, "pids.current"),
      .pids_limit = limit(pids, "pids.max")};
  const std::string counters = read_if_present(memory, "memory.stat");
  for (const std::string_view line : split(counters, '\n')) {
    const Cut field = cut(line, ' ');
    if (const auto value = parse_integer<std::int64_t>(field.after.value_or(""))) {
      statistics.memory_counters.emplace(field.before, *value);
    }
  }
  return statistics;
}

Usage read_usage(const Paths& paths) {
  const Paths charged = including_helpers(paths);
  return {.cpu_microseconds = read_counter(charged.unified, "cpu.stat", "usage_usec"),
          .memory_bytes = std::max<std::int64_t>(memory_in_use(charged), 0),
          .pids = read_number(paths.pids.empty() ? paths.unified : paths.pids, "pids.current")};
}

std::int64_t count_oom_kills(const Paths& paths) {
  return paths.memory.empty() ? read_counter(paths.unified, "memory.events", "oom_kill")
                              : read_counter(paths.memory, "memory.oom_control", "oom_kill");
}

bool is_frozen(const Paths& paths) {
  return read_number(paths.unified, "cgroup.freeze") == 1;
}

}  // namespace hutch::cgroup
