#include "images/registry/backoff.hpp"

#include <algorithm>

namespace hutch::images {
namespace {

constexpr int most_failures = 50;
constexpr int most_failures_in_a_row = 6;
constexpr std::chrono::milliseconds first_delay{200};
constexpr std::chrono::seconds longest_delay{60};

}  // namespace

std::optional<std::chrono::milliseconds> Backoff::next_delay(bool made_progress,
                                                             std::chrono::seconds asked) {
  failures_in_a_row_ = made_progress ? 1 : failures_in_a_row_ + 1;
  if (++failures_ >= most_failures || failures_in_a_row_ >= most_failures_in_a_row ||
      asked > longest_delay) {
    return std::nullopt;
  }
  return std::max<std::chrono::milliseconds>(first_delay * (1 << (failures_in_a_row_ - 1)),
                                             std::max(asked, std::chrono::seconds(0)));
}

}  // namespace hutch::images
