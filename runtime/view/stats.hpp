#pragma once

#include "base/json.hpp"
#include "hutch/host.hpp"
#include "hutch/sandbox.hpp"

namespace hutch::view {

/// Readings of one sandbox, as the API's stats objects. Each repeats the CPU's counters of the one
/// before, from which a client works out the share.
class StatsSeries {
 public:
  explicit StatsSeries(Sandbox sandbox);

  /// All zeros while the sandbox is not running, and null once it has been removed.
  Json next();

 private:
  Sandbox sandbox_;
  HostInfo host_;
  Json last_time_;
  Json last_cpu_;
};

}  // namespace hutch::view
