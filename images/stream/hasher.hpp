#pragma once

#include <memory>
#include <string_view>

#include <openssl/types.h>

#include "images/digest.hpp"

namespace hutch::images {

/// SHA-256 of a stream, with the processor's instructions for it.
class Hasher {
 public:
  Hasher();

  void add(std::string_view data);
  /// Call it once.
  Digest finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace hutch::images
