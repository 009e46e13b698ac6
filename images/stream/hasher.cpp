#include "images/stream/hasher.hpp"

#include <array>

// EVP reaches the same code through its providers, and would link all of libcrypto into the
// static build.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

namespace hutch::images {

Hasher::Hasher() : state_(std::make_unique<SHA256_CTX>()) {
  ::SHA256_Init(state_.get());
}

Hasher::~Hasher() = default;

void Hasher::add(std::string_view data) {
  ::SHA256_Update(state_.get(), data.data(), data.size());
}

Digest Hasher::finish() {
  std::array<unsigned char, Digest::hex_size / 2> bytes{};
  ::SHA256_Final(bytes.data(), state_.get());
  return Digest(bytes);
}

Digest hash_all(Source& source) {
  Hasher hasher;
  for (std::string_view chunk = source.next(); !chunk.empty(); chunk = source.next()) {
    hasher.add(chunk);
  }
  return hasher.finish();
}

}  // namespace hutch::images
