#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hutch::spec {

inline constexpr std::int64_t default_cpu_period = 100'000;

/// No value means no limit.
struct Limits {
  /// In bytes, swap included.
  std::optional<std::int64_t> memory;
  /// Microseconds of CPU time in each period.
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> cpu_period;
  std::optional<std::int64_t> pids;
  /// The user did not ask for the limit on pids, so a host that cannot enforce it may ignore it.
  bool pids_is_default = false;
};

/// The last rule that matches a request decides it. A request that none matches is denied.
struct DeviceRule {
  /// 'c', 'b', or 'a' for both
  char type = 'c';
  /// No value means any.
  std::optional<unsigned> major;
  std::optional<unsigned> minor;
  /// Some of "rwm": read, write and mknod.
  std::string access;
  bool allow = true;

  bool operator==(const DeviceRule&) const = default;
};

}  // namespace hutch::spec
