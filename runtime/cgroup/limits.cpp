#include "runtime/cgroup/limits.hpp"

#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/placement.hpp"

namespace hutch::cgroup {
namespace {

using Limit = std::optional<std::int64_t>;

constexpr std::int64_t default_shares = 1024;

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

/// Returns the limit on memory and swap together.
Limit total_memory_of(const spec::Limits& limits) {
  if (limits.memory_with_swap == -1) {
    return std::nullopt;
  }
  return limits.memory_with_swap ? limits.memory_with_swap : limits.memory;
}

void limit_memory_v2(const std::string& directory, const spec::Limits& limits,
                     const spec::Limits& previous) {
  if ((limits.memory || previous.memory) &&
      available(directory, "memory.max", limits.memory.has_value())) {
    set(directory, "memory.max", or_max(limits.memory));
    const Limit total = total_memory_of(limits);
    if (available(directory, "memory.swap.max", total && host_has_swap())) {
      set(directory, "memory.swap.max", total ? std::to_string(*total - *limits.memory) : "max");
    }
  }
  if (const Limit reserved = limits.memory_reservation;
      reserved != previous.memory_reservation &&
      available(directory, "memory.low", reserved.has_value())) {
    set(directory, "memory.low", std::to_string(reserved.value_or(0)));
  }
}

void reserve_memory_v1(const std::string& directory, Limit bytes) {
  constexpr const char* file = "memory.soft_limit_in_bytes";
  set(directory, file, std::to_string(bytes.value_or(-1)));
  // Newer kernels take the value, and do nothing with it.
  if (bytes && get(directory, file) > bytes) {
    fail(ErrorCode::unsupported,
         "this kernel has no --memory-reservation under cgroup v1; boot it with cgroup v2 alone");
  }
}

/// A kernel that does not count swap can only be told to use none, or any amount.
void limit_memory_v1_alone(const std::string& directory, const spec::Limits& limits) {
  const bool swaps = total_memory_of(limits) != limits.memory;
  if (swaps && limits.memory_with_swap != -1 && host_has_swap()) {
    fail(ErrorCode::unsupported,
         "this host cannot enforce --memory-swap; boot it with swapaccount=1");
  }
  set(directory, "memory.limit_in_bytes", std::to_string(limits.memory.value_or(-1)));
  if (limits.memory) {
    const Limit usual = get(split_path(directory).parent, "memory.swappiness");
    set(directory, "memory.swappiness", std::to_string(swaps ? usual.value_or(0) : 0));
  }
}

void limit_memory_v1(const std::string& directory, const spec::Limits& limits,
                     const spec::Limits& previous) {
  constexpr const char* memory = "memory.limit_in_bytes";
  constexpr const char* with_swap = "memory.memsw.limit_in_bytes";
  if (limits.memory_reservation != previous.memory_reservation) {
    reserve_memory_v1(directory, limits.memory_reservation);
  }
  if (!limits.memory && !previous.memory) {
    return;
  }
  if (!has(directory, with_swap)) {
    return limit_memory_v1_alone(directory, limits);
  }
  const Limit total = total_memory_of(limits);
  std::array writes = {std::pair(memory, limits.memory), std::pair(with_swap, total)};
  // The kernel keeps the limit with swap at or above the other at every moment.
  if (!total || *total > get(directory, memory)) {
    std::ranges::reverse(writes);
  }
  for (const auto& [file, bytes] : writes) {
    set(directory, file, std::to_string(bytes.value_or(-1)));
  }
}

std::int64_t period_of(const spec::Limits& limits) {
  return limits.cpu_period.value_or(spec::default_cpu_period);
}

bool limits_cpu(const spec::Limits& limits) {
  return limits.cpu_quota || period_of(limits) != spec::default_cpu_period;
}

void limit_cpu_v2(const std::string& directory, const spec::Limits& limits,
                  const spec::Limits& previous) {
  if ((limits_cpu(limits) || limits_cpu(previous)) &&
      available(directory, "cpu.max", limits.cpu_quota.has_value())) {
    set(directory, "cpu.max", fmt::format("{} {}", or_max(limits.cpu_quota), period_of(limits)));
  }
}

void limit_cpu_v1(const std::string& directory, const spec::Limits& limits,
                  const spec::Limits& previous) {
  if ((limits_cpu(limits) || limits_cpu(previous)) &&
      available(directory, "cpu.cfs_quota_us", limits.cpu_quota.has_value())) {
    // At each write, the kernel visits every cgroup of the host.
    if (get(directory, "cpu.cfs_period_us") != period_of(limits)) {
      set(directory, "cpu.cfs_period_us", std::to_string(period_of(limits)));
    }
    set(directory, "cpu.cfs_quota_us", std::to_string(limits.cpu_quota.value_or(-1)));
  }
}

void limit_pids(const std::string& directory, const spec::Limits& limits,
                const spec::Limits& previous) {
  if ((limits.pids || previous.pids) &&
      available(directory, "pids.max", limits.pids && !limits.pids_is_default)) {
    set(directory, "pids.max", or_max(limits.pids));
  }
}

void set_cpu_shares(const Paths& paths, const spec::Limits& limits) {
  if (!paths.cpu.empty()) {
    set(paths.cpu, "cpu.shares", std::to_string(limits.cpu_shares.value_or(default_shares)));
  } else if (available(paths.unified, "cpu.weight", limits.cpu_shares.has_value())) {
    set(paths.unified, "cpu.weight", std::to_string(cpu_weight_of(limits)));
  }
}

/// Returns the cgroup that has a controller's files. `v2_name` is enabled for it if it is v2's.
std::string directory_with(const Paths& paths, const char* v1_name, const char* v2_name) {
  std::string directory = paths.legacy_for(v1_name);
  if (directory.empty()) {
    directory = paths.unified;
    enable_controllers(split_path(directory).parent, {v2_name});
  }
  return directory;
}

/// `kind` is "cpus" or "mems".
void set_cpuset(const Paths& paths, std::string_view kind, const std::string& list) {
  const std::string directory = directory_with(paths, "cpuset", "cpuset");
  const std::string file = fmt::format("cpuset.{}", kind);
  if (!available(directory, file.c_str(), !list.empty())) {
    return;
  }
  const auto list_in = [](const std::string& cgroup, const std::string& name) {
    return std::string(trim(read_file(current_directory, fmt::format("{}/{}", cgroup, name))));
  };
  const std::string effective =
      directory == paths.unified ? file + ".effective" : fmt::format("cpuset.effective_{}", kind);
  const std::string offered = list_in(split_path(directory).parent, effective);
  try {
    // A cpuset that has processes cannot be emptied.
    set(directory, file.c_str(), list.empty() ? offered : list);
    // Cgroup v2 takes what the parent lacks, and then goes without it.
    if (list_in(directory, file) == list_in(directory, effective)) {
      return;
    }
  } catch (const Error& error) {
    const int number = error.error_number();
    if (number != EINVAL && number != ERANGE && number != EACCES && number != EOVERFLOW) {
      throw;
    }
  }
  fail(ErrorCode::invalid_argument, "--cpuset-{} asks for {}, and this host offers {}", kind, list,
       offered);
}

void set_throttles(const Paths& paths, const spec::Limits::Throttles& rates, const char* v1_name,
                   const char* v2_key) {
  for (const auto& [path, rate] : rates) {
    const std::string directory = directory_with(paths, "blkio", "io");
    const bool is_v2 = directory == paths.unified;
    const std::string file = is_v2 ? "io.max" : fmt::format("blkio.throttle.{}_device", v1_name);
    available(directory, file.c_str(), true);
    // A device's number may change from one boot to the next.
    struct stat device {};
    check(::stat(path.c_str(), &device), "throttle {}", quote(path));
    try {
      if (!S_ISBLK(device.st_mode)) {
        throw system_error(ENOTBLK, "throttle it");
      }
      set(directory, file.c_str(),
          fmt::format("{}:{} {}{}", major(device.st_rdev), minor(device.st_rdev),
                      is_v2 ? v2_key : "", rate));
    } catch (const Error& error) {
      throw with_advice(with_context(quote(path), error), "name a whole disk, such as /dev/sda");
    }
  }
}

/// These are set only on the outermost cgroups: a weight counts among siblings, and the others hold
/// for all that is below.
void write_outer_limits(const Paths& paths, const spec::Limits& limits,
                        const spec::Limits& previous) {
  if (limits.cpu_shares != previous.cpu_shares) {
    set_cpu_shares(paths, limits);
  }
  if (limits.cpuset_cpus != previous.cpuset_cpus) {
    set_cpuset(paths, "cpus", limits.cpuset_cpus);
  }
  if (limits.cpuset_mems != previous.cpuset_mems) {
    set_cpuset(paths, "mems", limits.cpuset_mems);
  }
  // Throttles never change.
  if (!previous.has_throttles()) {
    set_throttles(paths, limits.read_bps, "read_bps", "rbps=");
    set_throttles(paths, limits.write_bps, "write_bps", "wbps=");
    set_throttles(paths, limits.read_iops, "read_iops", "riops=");
    set_throttles(paths, limits.write_iops, "write_iops", "wiops=");
  }
}

}  // namespace

bool host_has_swap() {
  struct sysinfo host {};
  return ::sysinfo(&host) < 0 || host.totalswap > 0;
}

bool is_requested(const spec::Limits& limits) {
  return limits.memory || limits.cpu_quota || (limits.pids && !limits.pids_is_default) ||
         limits.memory_reservation || limits.cpu_shares || limits.has_cpuset() ||
         limits.has_throttles();
}

std::int64_t cpu_weight_of(const spec::Limits& limits) {
  const std::int64_t shares = limits.cpu_shares.value_or(default_shares);
  return std::clamp<std::int64_t>(shares * 100 / default_shares, 1, 10'000);
}

Paths with_cgroups_for(const spec::Limits& limits, Paths paths) {
  std::vector<std::string> controllers;
  // The JVM reads none of its limits unless it finds these two mounted as well.
  if (limits.memory || limits.cpu_quota || limits.has_cpuset()) {
    controllers = {"cpuacct", "cpuset"};
  }
  if (limits.has_throttles()) {
    controllers.emplace_back("blkio");
  }
  return with_legacy_cgroups(std::move(paths), controllers);
}

void require_cgroups(const Paths& paths, std::string_view purpose) {
  if (paths.unified.empty()) {
    fail(ErrorCode::unsupported,
         "{} needs a cgroup, and this user has none; run Hutch in a systemd user session "
         "('loginctl enable-linger' keeps one), in a delegated cgroup v2 subtree, or as root",
         purpose);
  }
}

void write_limits(const Paths& paths, const spec::Limits& limits, const spec::Limits& previous) {
  if (paths.unified.empty() && !is_requested(limits)) {
    return;
  }
  require_cgroups(paths, "a limit on memory, cpu, pids or I/O");
  if (!paths.memory.empty()) {
    try {
      limit_memory_v1(paths.memory, limits, previous);
    } catch (const Error& error) {
      throw error.error_number() == EBUSY
          ? Error(ErrorCode::conflict,
                  "the sandbox already uses more memory than that; free some first")
          : error;
    }
  }
  if (!paths.cpu.empty()) {
    limit_cpu_v1(paths.cpu, limits, previous);
  }
  if (!paths.pids.empty()) {
    limit_pids(paths.pids, limits, previous);
  }
  repeat_limits(paths, ".", limits, previous);
  if (has_room_for_helpers(paths)) {
    spec::Limits shared = limits;
    shared.pids.reset();
    repeat_limits(including_helpers(paths), ".", shared, previous);
  }
  write_outer_limits(including_helpers(paths), limits, previous);
}

void repeat_limits(const Paths& paths, const std::string& leaf, const spec::Limits& limits,
                   const spec::Limits& previous) {
  const std::string directory = fmt::format("{}/{}", paths.unified, leaf);
  if (paths.memory.empty()) {
    limit_memory_v2(directory, limits, previous);
  }
  if (paths.cpu.empty()) {
    limit_cpu_v2(directory, limits, previous);
  }
  if (paths.pids.empty()) {
    limit_pids(directory, limits, previous);
  }
}

}  // namespace hutch::cgroup
