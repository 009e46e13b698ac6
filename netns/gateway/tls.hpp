#pragma once

#include <memory>
#include <string>

#include "netns/gateway/authority.hpp"
#include "netns/gateway/stream.hpp"

// Both ends of TLS, over any stream, which must outlive the result. Both speak HTTP/1.1 only.
namespace hutch::netns {

class TlsClient {
 public:
  /// Trusts whom the host trusts, and the certificates in this PEM text.
  explicit TlsClient(const std::string& more_authorities);

  /// Throws unless the peer proves to be `host`. `identity` is a certificate and its key in PEM.
  [[nodiscard]] std::unique_ptr<Stream> connect(Stream& transport, const std::string& host,
                                                const std::string& identity = {}) const;

 private:
  openssl::Owned<SSL_CTX> context_;
};

class TlsServer {
 public:
  TlsServer();

  [[nodiscard]] const Authority& authority() const { return authority_; }
  [[nodiscard]] std::unique_ptr<Stream> accept(Stream& transport, const std::string& host) const;

 private:
  Authority authority_;
  openssl::Owned<SSL_CTX> context_;
};

}  // namespace hutch::netns
