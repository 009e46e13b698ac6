#include "runtime/config/limits.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::sandbox {
namespace {

using Limit = std::optional<std::int64_t>;

constexpr std::int64_t unlimited = -1;
constexpr std::uint64_t least_memory = 6 << 20;
constexpr std::int64_t shortest_cpu_time = 1000;
constexpr std::int64_t longest_cpu_period = 1'000'000;
constexpr std::int64_t longest_cpu_quota = std::int64_t{1} << 40;
constexpr std::int64_t most_pids = 4 << 20;
constexpr std::int64_t most_cpu_shares = 1 << 18;

std::int64_t within(std::int64_t value, std::int64_t least, std::int64_t most, const char* what) {
  if (value < least || value > most) {
    fail(ErrorCode::invalid_argument, "the {} must be from {} to {}, not {}", what, least, most,
         value);
  }
  return value;
}

/// As `within`, except that 0 and -1 mean no limit.
Limit limit_within(std::int64_t value, std::int64_t least, std::int64_t most, const char* what) {
  return value == 0 || value == unlimited ? Limit() : within(value, least, most, what);
}

Limit memory_limit(const std::string& text, const char* what) {
  const std::uint64_t bytes =
      text == "-1" ? 0 : in_context(fmt::format("the {}", what), [&] { return parse_size(text); });
  if (bytes == 0) {
    return std::nullopt;
  }
  if (bytes < least_memory || bytes > INT64_MAX) {
    fail(ErrorCode::invalid_argument, "the {} {} is out of range; the least is 6m", what,
         quote(text));
  }
  return static_cast<std::int64_t>(bytes);
}

void change_memory_limits(spec::Limits& limits, const LimitRequest& request) {
  if (request.memory) {
    limits.memory = memory_limit(*request.memory, "memory limit");
    limits.memory_with_swap = limits.memory ? limits.memory_with_swap : std::nullopt;
  }
  if (request.memory_with_swap == "-1") {
    // Without a limit on memory, there is none on swap anyway.
    limits.memory_with_swap = limits.memory ? Limit(unlimited) : std::nullopt;
  } else if (request.memory_with_swap) {
    limits.memory_with_swap = memory_limit(*request.memory_with_swap, "limit on memory and swap");
  }
  if (request.memory_reservation) {
    limits.memory_reservation = memory_limit(*request.memory_reservation, "memory reservation");
  }
  if (limits.memory_with_swap > 0 && (!limits.memory || limits.memory > limits.memory_with_swap)) {
    fail(ErrorCode::invalid_argument,
         "--memory-swap counts memory and swap together, so it needs a memory limit that is no "
         "larger; give both");
  }
  if (limits.memory && limits.memory_reservation > limits.memory) {
    fail(ErrorCode::invalid_argument, "the memory reservation cannot be above the memory limit");
  }
}

std::int64_t quota_for(double cpus) {
  if (!(cpus >= 0.01 && cpus <= 100'000)) {
    fail(ErrorCode::invalid_argument, "the number of cpus must be from 0.01 to 100000, not {}",
         cpus);
  }
  return std::llround(cpus * spec::default_cpu_period);
}

void change_cpu_time(spec::Limits& limits, const LimitRequest& request) {
  const bool has_cpus = request.cpus.value_or(0) != 0;
  if (has_cpus && (request.cpu_period.value_or(0) != 0 || request.cpu_quota.value_or(0) != 0)) {
    fail(ErrorCode::invalid_argument, "give either cpus, or a cpu period and quota, not both");
  }
  if (has_cpus) {
    limits.cpu_quota = quota_for(*request.cpus);
    limits.cpu_period = spec::default_cpu_period;
    return;
  }
  if (request.cpu_period) {
    limits.cpu_period = request.cpu_period == 0
                            ? Limit()
                            : within(*request.cpu_period, shortest_cpu_time, longest_cpu_period,
                                     "cpu period, in microseconds,");
  }
  if (request.cpu_quota || request.cpus) {
    limits.cpu_quota = limit_within(request.cpu_quota.value_or(0), shortest_cpu_time,
                                    longest_cpu_quota, "cpu quota, in microseconds,");
  }
  if (limits.cpu_quota && !limits.cpu_period) {
    limits.cpu_period = spec::default_cpu_period;
  }
}

const std::string& checked_cpuset(const std::string& list, const char* flag) {
  constexpr std::size_t longest = 4000;
  const auto is_range = [](std::string_view range) {
    const Cut ends = cut(range, '-');
    const auto first = parse_integer<std::uint16_t>(ends.before);
    return first && first <= parse_integer<std::uint16_t>(ends.after.value_or(ends.before));
  };
  if (!list.empty() &&
      (list.size() > longest || !std::ranges::all_of(split(list, ','), is_range))) {
    fail(ErrorCode::invalid_argument, "{} takes a list such as 0-3,7, not {}", flag,
         quote(list.substr(0, longest)));
  }
  return list;
}

std::uint64_t parse_operation_count(std::string_view text) {
  const auto count = parse_integer<std::uint32_t>(text);
  if (!count) {
    fail(ErrorCode::invalid_argument, "{} is not a number of operations", quote(text));
  }
  return *count;
}

spec::Limits::Throttles parse_throttles(const std::vector<std::string>& entries, const char* flag,
                                        std::uint64_t (*parse_rate)(std::string_view)) {
  spec::Limits::Throttles rates;
  for (const std::string& entry : entries) {
    in_context(fmt::format("{} {}", flag, quote(entry)), [&] {
      // The names in /dev/disk/by-path have colons of their own.
      const std::size_t colon = entry.rfind(':');
      if (colon == std::string::npos || !entry.starts_with("/dev/")) {
        fail(ErrorCode::invalid_argument, "expected /dev/DEVICE:RATE");
      }
      rates[entry.substr(0, colon)] = parse_rate(entry.substr(colon + 1));
    });
  }
  std::erase_if(rates, [](const auto& rate) { return rate.second == 0; });
  return rates;
}

}  // namespace

bool has_further_limits(const LimitRequest& request) {
  return request != LimitRequest{request.memory, request.cpus, request.cpu_period,
                                 request.cpu_quota, request.pids};
}

spec::Limits default_limits() {
  return {.pids = 4096, .pids_is_default = true};
}

spec::Limits change_limits(spec::Limits limits, const LimitRequest& request) {
  change_memory_limits(limits, request);
  change_cpu_time(limits, request);
  if (request.pids) {
    limits.pids_is_default = false;
    limits.pids = limit_within(*request.pids, 2, most_pids, "pids limit, which counts the init,");
  }
  if (request.cpu_shares) {
    limits.cpu_shares = limit_within(*request.cpu_shares, 2, most_cpu_shares, "cpu shares");
  }
  if (request.cpuset_cpus) {
    limits.cpuset_cpus = checked_cpuset(*request.cpuset_cpus, "--cpuset-cpus");
  }
  if (request.cpuset_mems) {
    limits.cpuset_mems = checked_cpuset(*request.cpuset_mems, "--cpuset-mems");
  }
  return limits;
}

spec::Limits choose_limits(const SandboxConfig& config) {
  spec::Limits limits = change_limits(default_limits(), limit_request_of(config));
  limits.read_bps = parse_throttles(config.device_read_bps, "--device-read-bps", parse_size);
  limits.write_bps = parse_throttles(config.device_write_bps, "--device-write-bps", parse_size);
  limits.read_iops =
      parse_throttles(config.device_read_iops, "--device-read-iops", parse_operation_count);
  limits.write_iops =
      parse_throttles(config.device_write_iops, "--device-write-iops", parse_operation_count);
  return limits;
}

}  // namespace hutch::sandbox
