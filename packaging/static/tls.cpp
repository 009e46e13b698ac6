// A static OpenSSL knows only the paths of the distribution that built it.

#include <unistd.h>

#include <cstdlib>

#include <openssl/crypto.h>

#include "images/trust_bundles.hpp"

namespace {

void set_default(const char* name, const char* path) {
  const char* chosen = std::getenv(name);
  if ((chosen == nullptr || *chosen == '\0') && ::access(path, R_OK) == 0) {
    ::setenv(name, path, 1);
  }
}

[[gnu::constructor]] void adapt_to_host() {
  // The host's openssl.cnf is for its own OpenSSL, and may name providers that ours cannot load.
  ::OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  for (const char* bundle : hutch::images::system_bundles) {
    set_default("SSL_CERT_FILE", bundle);
  }
  set_default("SSL_CERT_DIR", "/etc/ssl/certs");
}

}  // namespace
