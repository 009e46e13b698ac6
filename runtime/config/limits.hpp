#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/spec/resources.hpp"

namespace hutch::sandbox {

/// Limits as a user gives them. `std::nullopt` leaves a limit unchanged, and -1 removes it.
struct LimitRequest {
  std::optional<std::string> memory;
  std::optional<double> cpus;
  std::optional<std::int64_t> cpu_period;
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> pids;
};

spec::Limits default_limits();

/// Throws for a limit that the kernel would reject, or that no sandbox could start with.
spec::Limits change_limits(spec::Limits limits, const LimitRequest& request);

}  // namespace hutch::sandbox
