#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/spec/resources.hpp"

namespace hutch::sandbox {

/// Limits as a user states them. No value leaves a limit as it is, and -1 lifts it.
struct LimitRequest {
  std::optional<std::string> memory;
  std::optional<double> cpus;
  std::optional<std::int64_t> cpu_period;
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> pids;
};

spec::Limits default_limits();

/// Refuses what the kernel would, and what no sandbox could start with.
spec::Limits change_limits(spec::Limits limits, const LimitRequest& request);

}  // namespace hutch::sandbox
