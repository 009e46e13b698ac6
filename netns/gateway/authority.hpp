#pragma once

#include <string>

#include "netns/gateway/openssl.hpp"

namespace hutch::netns {

/// The certificate authority of one run of one sandbox. Its keys exist only in this object.
class Authority {
 public:
  Authority();

  /// In PEM.
  [[nodiscard]] std::string certificate() const;
  /// Gives a server's end of TLS a certificate for this name or address, and the key to it.
  void vouch_for(const std::string& host, SSL* server) const;

 private:
  openssl::Owned<EVP_PKEY> key_;
  openssl::Owned<EVP_PKEY> server_key_;
  openssl::Owned<X509> certificate_;
};

}  // namespace hutch::netns
