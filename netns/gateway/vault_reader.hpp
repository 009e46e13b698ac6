#pragma once

#include <mutex>
#include <optional>

#include "netns/gateway/http/relay.hpp"
#include "netns/gateway/supervisor_client.hpp"
#include "netns/gateway/tls.hpp"
#include "netns/policy/policy.hpp"

namespace hutch::netns {

/// Reads a sandbox's secrets. Each call reads the vaults again, so a rotation applies at once.
class VaultReader {
 public:
  explicit VaultReader(SupervisorClient& supervisor) : supervisor_(supervisor) {}

  bool has_secret_for(const Policy& policy, const std::string& host);
  http::SiteSecrets secrets_for(const Policy& policy, const Target& target);
  /// Returns the value of VAULT/SECRET, or an empty string for an empty reference.
  std::string value_of(const std::string& reference);
  /// Returns a client with the CAs of the host's package managers, or null unless this is a build.
  const TlsClient* tls_client_for_build(const Policy& policy);

 private:
  Secrets read_current(const Policy& policy);

  SupervisorClient& supervisor_;
  std::mutex mutex_;
  /// The newest come first. Old values are kept, since a server may still echo them.
  Secrets seen_;
  std::mutex build_mutex_;
  std::optional<TlsClient> build_tls_client_;
};

}  // namespace hutch::netns
