#pragma once

#include <string>

#include "netns/gateway/openssl.hpp"

namespace hutch::netns {

/// The certificate authority of one run of one sandbox. Its keys exist only in this object.
class Authority {
 public:
  Authority();

  /// Returns the CA's certificate, in PEM.
  [[nodiscard]] std::string certificate() const;
  /// Issues a certificate for this name or address, and installs it and its key in `server`.
  void install_certificate(const std::string& host, SSL* server) const;

 private:
  openssl::Owned<EVP_PKEY> key_;
  openssl::Owned<EVP_PKEY> server_key_;
  openssl::Owned<X509> certificate_;
};

}  // namespace hutch::netns
