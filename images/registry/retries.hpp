#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "images/registry/http.hpp"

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

/// Whether a response with this status says to try again later.
bool is_transient(long status);

struct Retried {
  std::function<HttpResponse()> attempt;
  /// Words a response that is not a success.
  std::function<Error(const HttpResponse&)> explain;
  /// A server that was never reached is more likely mistyped than busy.
  std::function<bool()> was_reached;
  /// An attempt that adds to this resets the backoff. It may be empty.
  std::function<std::uint64_t()> progress;
};

/// Returns the first response that is not transient, which may be a refusal. Throws on giving up.
HttpResponse with_retries(Http& http, const Retried& work);

}  // namespace hutch::images
