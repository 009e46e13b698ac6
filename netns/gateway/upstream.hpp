#pragma once

#include <memory>
#include <optional>
#include <string>

#include "netns/gateway/gateway.hpp"

namespace hutch::netns {

/// The gateway's own connection to a target, direct or through the policy's proxy.
class Upstream {
 public:
  /// Throws `Denial` if the target has only addresses that are forbidden. Gives up when
  /// `timer` expires.
  Upstream(Gateway& gateway, PolicyEnforcer::Permit& permit, const Target& target,
           BorrowedFd timer);

  [[nodiscard]] Stream& stream() const { return tls_to_proxy_ ? *tls_to_proxy_ : *socket_; }
  /// Returns the client to use for TLS with the target.
  [[nodiscard]] const TlsClient& tls_client() const;
  /// This has a value if there is no tunnel, and each request must be addressed to the proxy.
  [[nodiscard]] const std::optional<std::string>& proxy_credentials() const {
    return proxy_credentials_;
  }

 private:
  void go_through(const Proxy& proxy, const Target& target, BorrowedFd timer);

  Gateway& gateway_;
  bool is_proxied_ = false;
  std::unique_ptr<Stream> socket_;
  std::unique_ptr<Stream> tls_to_proxy_;
  std::optional<std::string> proxy_credentials_;
};

}  // namespace hutch::netns
