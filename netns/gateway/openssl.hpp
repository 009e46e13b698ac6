#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/ssl.h>

// Owners and errors for OpenSSL's C interface.
namespace hutch::netns::openssl {

struct Free {
  void operator()(BIO* object) const { BIO_free(object); }
  void operator()(EVP_PKEY* object) const { EVP_PKEY_free(object); }
  void operator()(SSL* object) const { SSL_free(object); }
  void operator()(SSL_CTX* object) const { SSL_CTX_free(object); }
  void operator()(X509* object) const { X509_free(object); }
  void operator()(X509_EXTENSION* object) const { X509_EXTENSION_free(object); }
};
template <class T>
using Owned = std::unique_ptr<T, Free>;

/// Throws "cannot <operation>: <the reason in this thread's error queue>".
[[noreturn]] void fail_to(std::string_view operation);

inline void require(long result, std::string_view operation) {
  if (result <= 0) {
    fail_to(operation);
  }
}

template <class T>
Owned<T> own(T* object, std::string_view operation = "allocate memory") {
  require(object != nullptr ? 1 : 0, operation);
  return Owned<T>(object);
}

/// `text` must outlive it.
Owned<BIO> reader_of(std::string_view text);
/// Empties a memory BIO.
std::string drain(BIO* memory);

}  // namespace hutch::netns::openssl
