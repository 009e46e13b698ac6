#include "images/layer/ingest.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "images/layer/unpack.hpp"
#include "images/limits.hpp"
#include "images/stream/decompress.hpp"
#include "images/stream/hasher.hpp"
#include "images/stream/read_ahead.hpp"
#include "images/stream/sparse_file.hpp"

namespace hutch::images {
namespace {

void require_allowed_size(std::uint64_t size) {
  if (size > limits::layer_size) {
    fail(ErrorCode::invalid_argument, "it is larger than the limit of {}",
         format_size(limits::layer_size));
  }
}

}  // namespace

IngestedLayer ingest_layer(Source& blob, const ExpectedDigests& expected, const LayerStack& stack,
                           Fd copy, Warnings& warnings) {
  SparseFile kept(std::move(copy));
  Hasher blob_hasher;
  Hasher tar_hasher;
  std::uint64_t tar_size = 0;

  // Each ReadAhead ends a thread's share: to read, keep and inflate; to hash; and here, to write.
  ObservedSource received(blob, [&](std::string_view chunk) {
    require_allowed_size(kept.size() + chunk.size());
    kept.append(chunk);
    if (expected.blob) {
      blob_hasher.add(chunk);
    }
  });
  DecompressedSource decompressed(received);
  ReadAhead inflated(decompressed);
  ObservedSource hashed(inflated, [&](std::string_view chunk) {
    require_allowed_size(tar_size += chunk.size());
    tar_hasher.add(chunk);
  });
  ReadAhead ready(hashed);
  TarReader tar(ready);
  unpack_layer(tar, stack, warnings);
  drain(ready);
  drain(received);
  kept.finish();

  if (expected.blob) {
    blob_hasher.finish().require(*expected.blob, "it");
  }
  const Digest diff_id = tar_hasher.finish();
  if (expected.diff_id) {
    diff_id.require(*expected.diff_id, "its tar");
  } else {
    tar.require_end_marker();
  }
  return {diff_id, tar_size};
}

}  // namespace hutch::images
