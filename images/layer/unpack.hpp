#pragma once

#include <cstdint>

#include "base/fd.hpp"
#include "images/layer/split.hpp"
#include "images/layer/stack.hpp"
#include "images/limits.hpp"
#include "images/stream/tar_entry.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

struct UnpackLimits {
  std::uint64_t entries = limits::layer_entries;
  std::uint64_t size = limits::layer_size;
};

/// Where to keep what the unpacked files lack of the tar.
struct SplitOutput {
  /// The reader of the tar must give its framing to this too.
  SplitWriter* writer = nullptr;
  /// The directory of a `ReplacedFiles`.
  BorrowedFd replaced;
};

/// Applies an OCI layer to the lower layers of `stack`, by filling its empty top layer.
void unpack_layer(EntryReader& tar, const LayerStack& stack, Warnings& warnings,
                  const UnpackLimits& limits = {}, const SplitOutput& output = {});

}  // namespace hutch::images
