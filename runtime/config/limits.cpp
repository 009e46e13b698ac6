#include "runtime/config/limits.hpp"

#include <cmath>

#include "base/error.hpp"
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

std::int64_t within(std::int64_t value, std::int64_t least, std::int64_t most, const char* what) {
  if (value < least || value > most) {
    fail(ErrorCode::invalid_argument, "the {} must be from {} to {}, not {}", what, least, most,
         value);
  }
  return value;
}

Limit memory_limit(const std::string& text) {
  if (text == "-1") {
    return std::nullopt;
  }
  const std::uint64_t bytes = in_context("the memory limit", [&] { return parse_size(text); });
  if (bytes < least_memory || bytes > INT64_MAX) {
    fail(ErrorCode::invalid_argument, "the memory limit {} is out of range; the least is 6m",
         quote(text));
  }
  return static_cast<std::int64_t>(bytes);
}

std::int64_t quota_for(double cpus) {
  if (!(cpus >= 0.01 && cpus <= 100'000)) {
    fail(ErrorCode::invalid_argument, "the number of cpus must be from 0.01 to 100000, not {}",
         cpus);
  }
  return std::llround(cpus * spec::default_cpu_period);
}

}  // namespace

spec::Limits default_limits() {
  return {.pids = 4096, .pids_is_default = true};
}

spec::Limits change_limits(spec::Limits limits, const LimitRequest& request) {
  if (request.memory) {
    limits.memory = memory_limit(*request.memory);
  }
  if (request.cpus && (request.cpu_period || request.cpu_quota)) {
    fail(ErrorCode::invalid_argument, "give either cpus, or a cpu period and quota, not both");
  }
  if (request.cpus) {
    limits.cpu_quota = quota_for(*request.cpus);
    limits.cpu_period = spec::default_cpu_period;
  }
  if (request.cpu_period) {
    limits.cpu_period = within(*request.cpu_period, shortest_cpu_time, longest_cpu_period,
                               "cpu period, in microseconds,");
  }
  if (request.cpu_quota == unlimited) {
    limits.cpu_quota.reset();
  } else if (request.cpu_quota) {
    limits.cpu_quota = within(*request.cpu_quota, shortest_cpu_time, longest_cpu_quota,
                              "cpu quota, in microseconds,");
    limits.cpu_period = limits.cpu_period.value_or(spec::default_cpu_period);
  }
  if (request.pids) {
    limits.pids_is_default = false;
    limits.pids = request.pids == unlimited
                      ? Limit()
                      : within(*request.pids, 2, most_pids, "pids limit, which counts the init,");
  }
  return limits;
}

}  // namespace hutch::sandbox
