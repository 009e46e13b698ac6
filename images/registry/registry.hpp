#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "images/format/manifest.hpp"
#include "images/progress.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"
#include "images/registry/protocol.hpp"
#include "images/worker/download.hpp"

namespace hutch::images {

/// An endpoint, as the image worker reaches it: through hutch-registry, a confined process that
/// does all the HTTP and TLS. Nothing that it fetches has been verified.
class Registry {
 public:
  /// Is called when the registry first asks for credentials, on the thread of that session.
  using FindCredentials = std::function<CredentialSearch()>;
  using OnOffset = std::function<void(std::uint64_t)>;

  /// One thread's requests. Threads may have one each, once a first request has succeeded.
  class Session {
   public:
    explicit Session(const Registry& registry);

    /// Throws unless the registry accepts the credentials, or asks for none.
    void check_access() const;
    /// `version` is a tag or a digest.
    [[nodiscard]] std::string fetch_manifest(const std::string& version) const;
    /// Returns what the registry says that its digest is, which may be empty, without fetching it.
    [[nodiscard]] std::string fetch_digest(const std::string& version) const;
    [[nodiscard]] std::string fetch_config(const Descriptor& config) const;
    /// Fills the empty `file`, and tells `on_size` each time that it has grown.
    void fetch_blob(const Descriptor& blob, BorrowedFd file, const OnOffset& on_size) const;
    /// This is for an endpoint whose purpose is a download.
    [[nodiscard]] DownloadedFile fetch_url(const std::string& url, BorrowedFd file,
                                           const JudgeDestination& judge) const;

    [[nodiscard]] bool has_blob(const Digest& digest) const;
    /// Returns false unless the registry has taken the blob from its repository `source`.
    [[nodiscard]] bool mount_blob(const Digest& digest, const std::string& source) const;
    /// `on_offset` is told how far the upload is, which is less again after a failure.
    void put_blob(const Descriptor& blob, BorrowedFd file, const OnOffset& on_offset) const;
    /// Returns false if the registry refuses Docker's media type.
    [[nodiscard]] bool put_manifest(const std::string& tag, const std::string& type,
                                    std::string_view content) const;

    /// Makes the current request fail, and all later ones. Any thread may call it.
    void cancel() const;

   private:
    /// Answers the helper's questions until it has served the request.
    Served await(const OnOffset& on_offset = {}, const JudgeDestination& judge = {}) const;

    const Registry& registry_;
    Channel channel_;
  };

  Registry(const Endpoint& endpoint, Progress& progress, FindCredentials find_credentials);

 private:
  Progress& progress_;
  FindCredentials find_credentials_;
  std::optional<Channel> channel_;
  std::optional<Child> helper_;
};

}  // namespace hutch::images
