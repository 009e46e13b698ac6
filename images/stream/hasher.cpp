#include "images/stream/hasher.hpp"

#include <array>

#include <openssl/evp.h>

#include "base/error.hpp"

namespace hutch::images {
namespace {

void require(bool succeeded) {
  if (!succeeded) {
    fail(ErrorCode::failed, "OpenSSL cannot compute SHA-256; check its configuration");
  }
}

}  // namespace

Hasher::Hasher() : context_(::EVP_MD_CTX_new(), ::EVP_MD_CTX_free) {
  require(context_ && ::EVP_DigestInit_ex(context_.get(), ::EVP_sha256(), nullptr) == 1);
}

void Hasher::add(std::string_view data) {
  require(::EVP_DigestUpdate(context_.get(), data.data(), data.size()) == 1);
}

Digest Hasher::finish() {
  std::array<unsigned char, Digest::hex_size / 2> bytes{};
  require(::EVP_DigestFinal_ex(context_.get(), bytes.data(), nullptr) == 1);
  return Digest(bytes);
}

}  // namespace hutch::images
