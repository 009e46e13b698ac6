#include "images/layer/ingest.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "images/confined/decompressor.hpp"
#include "images/confined/unpacker.hpp"
#include "images/limits.hpp"
#include "images/stream/hasher.hpp"
#include "images/stream/sparse_file.hpp"

namespace hutch::images {
namespace {

void require_allowed_size(std::uint64_t size) {
  if (size > limits::layer_size) {
    fail(ErrorCode::invalid_argument, "it is larger than the limit of {}",
         format_size(limits::layer_size));
  }
}

/// The store is synced at the end. This keeps the disk busy meanwhile, a few megabytes at a time.
void start_writeback(const SparseFile& file, std::size_t appended) {
  constexpr std::uint64_t step = 8 << 20;
  if (file.size() % step < appended) {
    ::sync_file_range(file.fd().get(), 0, static_cast<off_t>(file.size() / step * step),
                      SYNC_FILE_RANGE_WRITE);
  }
}

}  // namespace

IngestedLayer ingest_layer(const Launcher& launcher, Source& blob, const ExpectedDigests& expected,
                           const LayerStack& stack, Fd copy, Warnings& warnings) {
  SparseFile kept(std::move(copy));
  Hasher blob_hasher;
  Hasher tar_hasher;
  std::uint64_t tar_size = 0;

  // Images share layers by their digests, so we compute those here, between the decompressor and
  // the tar parser. A blob that exploits either of them then cannot pose as another layer.
  ObservedSource received(blob, [&](std::string_view chunk) {
    require_allowed_size(kept.size() + chunk.size());
    kept.append(chunk);
    start_writeback(kept, chunk.size());
    if (expected.blob) {
      blob_hasher.add(chunk);
    }
  });
  ConfinedDecompressor decompressed(launcher, received);
  ObservedSource tar(decompressed, [&](std::string_view chunk) {
    require_allowed_size(tar_size += chunk.size());
  });
  const auto hash = [&](std::string_view chunk) { tar_hasher.add(chunk); };
  unpack_confined(launcher, tar, hash, !expected.diff_id, stack, warnings);
  kept.finish();

  if (expected.blob) {
    blob_hasher.finish().require(*expected.blob, "it");
  }
  const Digest diff_id = tar_hasher.finish();
  if (expected.diff_id) {
    diff_id.require(*expected.diff_id, "its tar");
  }
  return {diff_id, tar_size};
}

}  // namespace hutch::images
