#pragma once

#include <memory>
#include <string_view>

#include "images/digest.hpp"
#include "images/stream/source.hpp"

struct SHA256state_st;

namespace hutch::images {

/// SHA-256 of a stream, with the processor's instructions for it.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void add(std::string_view data);
  /// Call it once.
  Digest finish();

 private:
  std::unique_ptr<SHA256state_st> state_;
};

/// Reads `source` to its end.
Digest hash_all(Source& source);

}  // namespace hutch::images
