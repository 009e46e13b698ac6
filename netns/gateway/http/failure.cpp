#include "netns/gateway/http/failure.hpp"

#include <fmt/core.h>

#include "netns/gateway/http/head.hpp"

namespace hutch::netns::http {

void answer_with_failure(Stream& client, Failure failure, std::string_view reason) noexcept {
  try {
    const std::string body = fmt::format("hutch: {}\n", reason);
    const Head head{.status = static_cast<unsigned>(failure),
                    .reason = "Stopped by Hutch",
                    .fields = {{"Content-Type", "text/plain"}, {"Connection", "close"}},
                    .framing = Framing::length,
                    .length = body.size()};
    client.write(head.text() + body);
    client.finish();
  } catch (const std::exception&) {
    client.abort();
  }
}

void discard_input(Stream& client) noexcept {
  try {
    while (!client.read().empty()) {
    }
  } catch (const std::exception&) {
    client.abort();
  }
}

}  // namespace hutch::netns::http
