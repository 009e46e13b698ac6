#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/spawn.hpp"
#include "images/format/manifest.hpp"
#include "images/progress.hpp"
#include "images/registry/credentials.hpp"
#include "images/registry/endpoint.hpp"

namespace hutch::images {

/// An endpoint, as the image worker reaches it: through hutch-registry, a confined process that
/// does all the HTTP and TLS. Nothing that it fetches has been verified.
class Registry {
 public:
  /// Is called when the registry first asks for credentials, on the thread of that session.
  using FindCredentials = std::function<CredentialSearch()>;

  /// One thread's requests. Threads may have one each, once a first request has succeeded.
  class Session {
   public:
    explicit Session(const Registry& registry);

    /// Throws unless the registry accepts the credentials, or asks for none.
    void check_access() const;
    /// `version` is a tag or a digest.
    [[nodiscard]] std::string fetch_manifest(const std::string& version) const;
    [[nodiscard]] std::string fetch_config(const Descriptor& config) const;
    /// Fills the empty `file`, and tells `on_growth` how many more bytes are there each time.
    void fetch_blob(const Descriptor& blob, BorrowedFd file,
                    const std::function<void(std::uint64_t)>& on_growth) const;

    /// Makes the current request fail, and all later ones. Any thread may call it.
    void cancel() const;

   private:
    /// Answers the helper's questions until it has served the request.
    void await(const std::function<void(std::uint64_t)>& on_size = [](std::uint64_t) {}) const;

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
