#pragma once

#include <chrono>
#include <optional>

#include "hutch/network.hpp"
#include "runtime/config/limits.hpp"

namespace hutch::sandbox {

struct TimeLimitChange {
  /// It counts from now. `std::nullopt` removes the limit.
  std::optional<std::chrono::milliseconds> limit;
};

/// An edit of a sandbox's settings. All of it takes effect, or none.
struct Change {
  std::optional<LimitRequest> limits;
  std::optional<NetworkChange> network;
  std::optional<TimeLimitChange> ttl;
  std::optional<TimeLimitChange> idle_timeout;
};

}  // namespace hutch::sandbox
