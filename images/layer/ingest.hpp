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

struct ExpectedLayer {
  /// The digest of the blob, which may be compressed.
  std::optional<Digest> blob;
  /// The digest of the uncompressed tar. Without it, the tar must have an end marker.
  std::optional<Digest> diff_id;
  /// The blob is known to be a tar, even if its first name looks like a compressor's signature.
  bool is_plain = false;
};

struct IngestedLayer {
  Digest diff_id;
  /// The size of the uncompressed tar.
  std::uint64_t size = 0;
};

void require_allowed_layer_size(std::uint64_t size);

/// Unpacks `blob` into the top of `stack`, verifies it, and fills the empty file `split`, all in
/// one pass and constant memory. That file must be open for reading too. If this throws, both must
/// be discarded.
IngestedLayer ingest_layer(const Launcher& launcher, Source& blob, const ExpectedLayer& expected,
                           const LayerStack& stack, BorrowedFd split, Warnings& warnings);

}  // namespace hutch::images
