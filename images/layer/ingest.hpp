#pragma once

#include <cstdint>
#include <optional>

#include "base/fd.hpp"
#include "images/confined/launcher.hpp"
#include "images/digest.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

struct ExpectedDigests {
  /// The digest of the blob, which may be compressed.
  std::optional<Digest> blob;
  /// The digest of the uncompressed tar. Without it, the tar must have an end marker.
  std::optional<Digest> diff_id;
};

struct IngestedLayer {
  Digest diff_id;
  /// The size of the uncompressed tar.
  std::uint64_t size = 0;
};

/// Copies `blob` to the empty file `copy`, unpacks it into the top of `stack`, and verifies it, all
/// in one pass and constant memory. If this throws, both must be discarded.
IngestedLayer ingest_layer(const Launcher& launcher, Source& blob, const ExpectedDigests& expected,
                           const LayerStack& stack, Fd copy, Warnings& warnings);

}  // namespace hutch::images
