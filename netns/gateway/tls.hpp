#pragma once

#include <memory>
#include <string>

#include "netns/gateway/stream.hpp"

struct ssl_ctx_st;

// Both ends of TLS, over any stream, which must outlive the result. Both speak HTTP/1.1 only.
namespace hutch::netns {

class Authority;

class TlsClient {
 public:
  /// Trusts whom the host trusts, and the certificates in this PEM text.
  explicit TlsClient(const std::string& more_authorities);

  /// Throws unless the peer proves to be `host`. `identity` is a certificate and its key in PEM.
  [[nodiscard]] std::unique_ptr<Stream> connect(Stream& transport, const std::string& host,
                                                const std::string& identity = {}) const;

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

class TlsServer {
 public:
  TlsServer();

  /// The certificate that clients must trust, in PEM.
  [[nodiscard]] std::string authority() const;
  [[nodiscard]] std::unique_ptr<Stream> accept(Stream& transport, const std::string& host) const;

 private:
  std::shared_ptr<const Authority> authority_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace hutch::netns
