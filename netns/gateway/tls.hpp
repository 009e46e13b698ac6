#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "netns/gateway/stream.hpp"

struct ssl_ctx_st;

// Both ends of TLS, over any stream, which must outlive the result.
namespace hutch::netns {

class Authority;

/// ALPN protocol names, in order of preference.
using Protocols = std::vector<std::string>;
inline constexpr const char* http1_protocol = "http/1.1";
inline constexpr const char* http2_protocol = "h2";

class TlsClient {
 public:
  /// Trusts the host's CAs, and the certificates in this PEM text.
  explicit TlsClient(const std::string& more_authorities);

  /// Throws unless the peer proves to be `host`. `identity` is a certificate and its key in PEM.
  [[nodiscard]] std::unique_ptr<Stream> connect(Stream& transport, const std::string& host,
                                                const std::string& identity = {},
                                                const Protocols& offer = {http1_protocol}) const;

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

class TlsServer {
 public:
  /// Gets the client's offer, and returns one of those protocols or an empty string.
  using Negotiator = std::function<std::string(const Protocols&)>;

  TlsServer();

  /// Returns the certificate that clients must trust, in PEM.
  [[nodiscard]] std::string authority() const;
  /// Calls `negotiate` during the handshake, if the client makes an offer.
  [[nodiscard]] std::unique_ptr<Stream> accept(Stream& transport, const std::string& host,
                                               const Negotiator& negotiate) const;

 private:
  std::shared_ptr<const Authority> authority_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace hutch::netns
