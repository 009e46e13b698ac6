#pragma once

#include <functional>
#include <optional>

#include "netns/gateway/protocol_detection.hpp"
#include "netns/gateway/upstream.hpp"

namespace hutch::netns {

/// Relays the connections that the gateway must parse: plain HTTP, and those to a secret's hosts.
class Inspector {
 public:
  /// Any thread of the connection may call these.
  struct Reports {
    /// Called before each request goes out.
    std::function<void()> on_request;
    /// Called in a catch block, before the client learns of the trouble. It must not throw.
    std::function<void()> on_failure;
  };

  Inspector(Gateway& gateway, const Upstream& upstream, Target target, Reports reports);

  [[nodiscard]] bool has_secrets() const { return has_secrets_; }
  /// Carries the connection to its end. Returns false at once if it need not be read.
  [[nodiscard]] bool try_carry(Stream& client, DetectedProtocol::Kind detected) const;
  /// Relays to an upstream proxy that takes plain requests instead of a tunnel.
  void carry_to_proxy(Stream& client) const;

 private:
  /// `server` leads to `site`, which is not the connection's own target inside a tunnel.
  struct Route {
    Stream& client;
    Stream& server;
    HttpUrl site;
  };

  void carry_plain(const Route& route) const;
  void carry_http1(const Route& route) const;
  void intercept(const Route& route) const;
  void carry_tunnel(const Route& route, const std::optional<Target>& target) const;
  [[nodiscard]] http::SiteSecrets secrets_for(const Target& target) const;
  [[nodiscard]] http::RelayOptions relay_options(const HttpUrl& site) const;

  Gateway& gateway_;
  const Upstream& upstream_;
  Target target_;
  Reports reports_;
  bool has_secrets_;
};

/// An HTTP/2 server may send its settings before the client has said anything.
bool begins_with_http2_settings(std::string_view bytes);

}  // namespace hutch::netns
