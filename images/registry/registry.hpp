#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "images/format/manifest.hpp"
#include "images/jobs/progress.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {

/// A server that a download is about to reach.
struct Destination {
  /// A name or an address, as the URL has it. An IPv6 address has no brackets.
  std::string host;
  std::uint16_t port = 0;
  /// It is empty until the host has been resolved.
  std::string address;
};

/// Throws to refuse a server. For the first URL and for each redirect, it is called before the host
/// is resolved, and then for each of its addresses. Behind a proxy there are no addresses.
using JudgeDestination = std::function<void(const Destination&)>;

struct DownloadedFile {
  std::uint64_t size = 0;
  /// From Last-Modified, in seconds since 1970.
  std::optional<std::int64_t> modified;
};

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
