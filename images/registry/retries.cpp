#include "images/registry/retries.hpp"

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/registry/protocol.hpp"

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

bool is_transient(long status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

HttpResponse with_retries(Http& http, const Retried& work) {
  const auto progress = [&] { return work.progress ? work.progress() : 0; };
  Backoff backoff;
  while (true) {
    const std::uint64_t before = progress();
    HttpResponse response;
    std::optional<Error> error;
    try {
      response = work.attempt();
      if (!is_transient(response.status)) {
        return response;
      }
      error = work.explain(response);
    } catch (const TransferError& failure) {
      if (failure.kind() == TransferError::Kind::permanent ||
          (failure.kind() != TransferError::Kind::interrupted && !work.was_reached())) {
        throw;
      }
      error = failure;
    }
    const auto delay = backoff.next_delay(progress() > before, response.retry_after);
    if (!delay) {
      throw Error(*error);
    }
    http.worker().send(RetryNote{
        fmt::format("Retrying in {} ms: {}", delay->count(), cut(error->message(), ';').before)});
    std::this_thread::sleep_for(*delay);
  }
}

}  // namespace hutch::images
