#pragma once

#include <string>

#include "base/fd.hpp"
#include "images/layer/stack.hpp"

namespace hutch::fuzz {

/// A place to unpack layers, in $TMPDIR, beside a file that they must not reach: "../bait". When it
/// goes, it aborts if anything but the layers has changed.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// The layers so far, with a new and empty one on top.
  images::LayerStack add_layer();

 private:
  [[nodiscard]] std::string describe_surroundings() const;

  Fd parent_;
  Fd directory_;
  int layers_ = 0;
  std::string surroundings_;
};

}  // namespace hutch::fuzz
