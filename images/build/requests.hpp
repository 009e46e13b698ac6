#pragma once

#include <string>
#include <string_view>

#include "images/build/copy.hpp"
#include "images/digest.hpp"

// What a build asks of its worker about files.
namespace hutch::images {

struct Origin {
  std::string directory;
};

struct Copied {
  static constexpr std::string_view name = "copied";
  Digest diff_id;
  /// Of what was read.
  Digest digest;
};

}  // namespace hutch::images
