#include "runtime/cgroup/limits.hpp"

#include <sys/sysinfo.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"

namespace hutch::cgroup {
namespace {

using Limit = std::optional<std::int64_t>;

bool has(const std::string& directory, const char* file) {
  return try_status_of(current_directory, fmt::format("{}/{}", directory, file)).has_value();
}

void set(const std::string& directory, const char* file, std::string_view value) {
  write_setting(current_directory, fmt::format("{}/{}", directory, file), value);
}

std::optional<std::int64_t> get(const std::string& directory, const char* file) {
  return parse_integer<std::int64_t>(
      trim(read_file(current_directory, fmt::format("{}/{}", directory, file))));
}

std::string or_max(Limit limit) {
  return limit ? std::to_string(*limit) : "max";
}

/// Returns whether the file exists. Throws if it does not and is `needed`.
bool available(const std::string& directory, const char* file, bool needed) {
  const bool found = has(directory, file);
  if (!found && needed) {
    const std::string_view controller = cut(file, '.').before;
    fail(ErrorCode::unsupported,
         "this host cannot enforce a {0} limit: there is no {1} in {2}; the {0} "
         "controller must be delegated to its parent cgroup, which must hold no process itself; "
         "'hutch doctor' gives the fix",
         controller, file, quote(directory));
  }
  return found;
}

void limit_memory_v2(const std::string& directory, Limit bytes) {
  if (available(directory, "memory.max", bytes.has_value())) {
    set(directory, "memory.max", or_max(bytes));
    if (available(directory, "memory.swap.max", bytes && host_has_swap())) {
      set(directory, "memory.swap.max", bytes ? "0" : "max");
    }
  }
}

void limit_memory_v1(const std::string& directory, Limit bytes) {
  constexpr const char* memory = "memory.limit_in_bytes";
  constexpr const char* with_swap = "memory.memsw.limit_in_bytes";
  const std::string value = std::to_string(bytes.value_or(-1));
  if (!has(directory, with_swap)) {
    set(directory, memory, value);
    if (bytes) {
      set(directory, "memory.swappiness", "0");
    }
    return;
  }
  // The kernel keeps the limit with swap at or above the other at every moment.
  const bool rising = !bytes || *bytes > get(directory, memory);
  set(directory, rising ? with_swap : memory, value);
  set(directory, rising ? memory : with_swap, value);
}

void limit_cpu_v2(const std::string& directory, Limit quota, std::int64_t period) {
  if (available(directory, "cpu.max", quota.has_value())) {
    set(directory, "cpu.max", fmt::format("{} {}", or_max(quota), period));
  }
}

void limit_cpu_v1(const std::string& directory, Limit quota, std::int64_t period) {
  if (available(directory, "cpu.cfs_quota_us", quota.has_value())) {
    // At each write, the kernel visits every cgroup of the host.
    if (get(directory, "cpu.cfs_period_us") != period) {
      set(directory, "cpu.cfs_period_us", std::to_string(period));
    }
    set(directory, "cpu.cfs_quota_us", std::to_string(quota.value_or(-1)));
  }
}

void limit_pids(const std::string& directory, const spec::Limits& limits) {
  if (available(directory, "pids.max", limits.pids && !limits.pids_is_default)) {
    set(directory, "pids.max", or_max(limits.pids));
  }
}

std::int64_t period_of(const spec::Limits& limits) {
  return limits.cpu_period.value_or(spec::default_cpu_period);
}

}  // namespace

bool host_has_swap() {
  struct sysinfo host {};
  return ::sysinfo(&host) < 0 || host.totalswap > 0;
}

bool is_requested(const spec::Limits& limits) {
  return limits.memory || limits.cpu_quota || (limits.pids && !limits.pids_is_default);
}

void require_cgroups(const Paths& paths, std::string_view purpose) {
  if (paths.unified.empty()) {
    fail(ErrorCode::unsupported,
         "{} needs a cgroup, and this user has none; run Hutch in a systemd user session "
         "('loginctl enable-linger' keeps one), in a delegated cgroup v2 subtree, or as root",
         purpose);
  }
}

void write_limits(const Paths& paths, const spec::Limits& limits) {
  if (paths.unified.empty() && !is_requested(limits)) {
    return;
  }
  require_cgroups(paths, "a limit on memory, cpu or pids");
  if (!paths.memory.empty()) {
    try {
      limit_memory_v1(paths.memory, limits.memory);
    } catch (const Error& error) {
      throw error.error_number() == EBUSY
          ? Error(ErrorCode::conflict,
                  "the sandbox already uses more memory than that; free some first")
          : error;
    }
  }
  if (!paths.cpu.empty()) {
    limit_cpu_v1(paths.cpu, limits.cpu_quota, period_of(limits));
  }
  if (!paths.pids.empty()) {
    limit_pids(paths.pids, limits);
  }
  repeat_limits(paths, ".", limits);
  if (has_room_for_helpers(paths)) {
    spec::Limits shared = limits;
    shared.pids.reset();
    repeat_limits(including_helpers(paths), ".", shared);
  }
}

void repeat_limits(const Paths& paths, const std::string& leaf, const spec::Limits& limits) {
  const std::string directory = fmt::format("{}/{}", paths.unified, leaf);
  if (paths.memory.empty()) {
    limit_memory_v2(directory, limits.memory);
  }
  if (paths.cpu.empty()) {
    limit_cpu_v2(directory, limits.cpu_quota, period_of(limits));
  }
  if (paths.pids.empty()) {
    limit_pids(directory, limits);
  }
}

}  // namespace hutch::cgroup
