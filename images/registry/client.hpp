#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "images/format/manifest.hpp"
#include "images/registry/authorizer.hpp"
#include "images/registry/endpoint.hpp"
#include "images/registry/http.hpp"
#include "images/registry/retries.hpp"

namespace hutch::images {

/// The OCI distribution API, for one endpoint. It authenticates when asked to, and retries
/// transient failures. After the first call, threads may share it, each with its own Http. It
/// verifies no digests.
class RegistryClient {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit RegistryClient(const Endpoint& endpoint);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  /// Throws unless the registry accepts the credentials, or asks for none.
  void check_access(Http& http);
  /// `version` is a tag or a digest.
  std::string fetch_manifest(Http& http, const std::string& version);
  /// Returns what HEAD says that the manifest's digest is, or an empty string.
  std::string fetch_digest(Http& http, const std::string& version);
  /// `sink` gets each of the blob's bytes once, in order, however often the transfer is cut.
  void fetch_blob(Http& http, const Descriptor& blob, const Sink& sink);

  /// These two return false if the registry refuses, since an upload may still work.
  bool has_blob(Http& http, const Digest& digest);
  bool mount_blob(Http& http, const Digest& digest, const std::string& source);
  void put_blob(Http& http, const Digest& digest, const HttpBody& content);
  /// Returns the digest that the registry names, which may be empty, or `std::nullopt` if it
  /// refuses a manifest in Docker's media type.
  std::optional<std::string> put_manifest(Http& http, const std::string& tag,
                                          const std::string& type, const HttpBody& content);

 private:
  class Upload;

  /// Returns a path such as "REPOSITORY/blobs/NAME".
  [[nodiscard]] std::string path_of(std::string_view kind, std::string_view name) const;
  /// As `with_retries`.
  HttpResponse persist(Http& http, const std::function<HttpResponse()>& attempt,
                       const std::function<std::uint64_t()>& progress = {}) const;
  /// Throws unless it is a success.
  void require(const HttpResponse& response) const;
  /// Sends `request` to `path`, which is relative to the root of the API.
  HttpResponse send(Http& http, const std::string& path, HttpRequest request);
  HttpResponse send_authorized(Http& http, HttpRequest request, Authorizer& authorizer);
  Authorizer& authorizer_for_mount(const std::string& source);
  [[nodiscard]] Error explain(const HttpResponse& response) const;

  const Endpoint& endpoint_;
  Authorizer authorizer_;
  Url base_;
  std::atomic<bool> has_answered_ = false;

  std::mutex mutex_;
  /// Each source has a token of its own, so that one that may not be read spoils no other request.
  std::map<std::string, Authorizer> mount_authorizers_;
};

}  // namespace hutch::images
