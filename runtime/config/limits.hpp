#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hutch/config.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::sandbox {

/// Limits as a user gives them. `std::nullopt` leaves a limit unchanged, and 0 removes it.
struct LimitRequest {
  std::optional<std::string> memory;
  std::optional<double> cpus;
  std::optional<std::int64_t> cpu_period;
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> pids;
  std::optional<std::string> memory_with_swap;
  std::optional<std::string> memory_reservation;
  std::optional<std::int64_t> cpu_shares;
  std::optional<std::string> cpuset_cpus;
  std::optional<std::string> cpuset_mems;

  bool operator==(const LimitRequest&) const = default;
};

/// `fields` is a SandboxConfig or a SandboxUpdate.
LimitRequest limit_request_of(const auto& fields) {
  return {fields.mem_limit,   fields.cpus,          fields.cpu_period,      fields.cpu_quota,
          fields.pids_limit,  fields.memswap_limit, fields.mem_reservation, fields.cpu_shares,
          fields.cpuset_cpus, fields.cpuset_mems};
}

/// Whether it has more than the limits on memory, CPU time and pids, which every supervisor knows.
bool has_further_limits(const LimitRequest& request);

spec::Limits default_limits();

/// Throws for a limit that the kernel would reject, or that no sandbox could start with.
spec::Limits change_limits(spec::Limits limits, const LimitRequest& request);

spec::Limits choose_limits(const SandboxConfig& config);

}  // namespace hutch::sandbox
