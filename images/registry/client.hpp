#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "images/format/manifest.hpp"
#include "images/registry/authorizer.hpp"
#include "images/registry/endpoint.hpp"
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

/// The pull side of the OCI distribution API, for one endpoint. It authenticates when asked to, and
/// retries transient failures. After the first call, threads may share it, each with its own Http.
/// It verifies no digests.
class RegistryClient {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit RegistryClient(const Endpoint& endpoint);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  /// Throws unless the registry accepts the credentials, or asks for none.
  void check_access(Http& http);
  /// `version` is a tag or a digest.
  std::string fetch_manifest(Http& http, const std::string& version);
  /// `sink` gets each of the blob's bytes once, in order, however often the transfer is cut.
  void fetch_blob(Http& http, const Descriptor& blob, const Sink& sink);

 private:
  /// Throws unless an attempt succeeds. One that adds to `progress` resets the backoff.
  void with_retries(
      Http& http, const std::function<HttpResponse()>& attempt,
      const std::function<std::uint64_t()>& progress = [] { return 0; });
  /// `path` is relative to the root of the API.
  HttpResponse fetch(Http& http, const std::string& path, std::vector<std::string> headers,
                     BodySink on_body);
  HttpResponse send_authorized(Http& http, HttpRequest request);
  [[nodiscard]] Error explain(const HttpResponse& response) const;

  const Endpoint& endpoint_;
  Authorizer authorizer_;
  Url base_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace hutch::images
