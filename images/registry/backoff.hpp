#pragma once

#include <chrono>
#include <optional>

namespace hutch::images {

/// Decides when to retry a request, and when to give up.
class Backoff {
 public:
  /// Call it after each failure. `std::nullopt` means giving up. `asked` is from Retry-After.
  std::optional<std::chrono::milliseconds> next_delay(bool made_progress,
                                                      std::chrono::seconds asked = {});

 private:
  int failures_ = 0;
  int failures_in_a_row_ = 0;
};

}  // namespace hutch::images
