#include "images/layer/ingest.hpp"

#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/confined/compressor.hpp"
#include "images/confined/decompressor.hpp"
#include "images/confined/unpacker.hpp"
#include "images/layer/split.hpp"
#include "images/limits.hpp"
#include "images/stream/hasher.hpp"
#include "images/stream/sparse_file.hpp"

namespace hutch::images {
namespace {

/// Few tars replace their own files, so only these pay for writing the split twice.
void embed_replaced(const Launcher& launcher, const ReplacedFiles& replaced, BorrowedFd split) {
  Fd first = open_file(replaced.fd(), random_hex(32), O_RDWR | O_CREAT | O_EXCL, 0600);
  copy_sparse(split, first);
  check(::ftruncate(split.get(), 0), "empty the split");
  check(::lseek(split.get(), 0, SEEK_SET), "rewind the split");
  FileSource compressed(std::move(first));
  ConfinedDecompressor records(launcher, compressed);
  write_split(launcher, split, [&](SplitWriter& result) { replaced.embed(records, result); });
}

}  // namespace

void require_allowed_layer_size(std::uint64_t size) {
  if (size > limits::layer_size) {
    fail(ErrorCode::invalid_argument, "it is larger than the limit of {}",
         format_size(limits::layer_size));
  }
}

IngestedLayer ingest_layer(const Launcher& launcher, Source& blob, const ExpectedLayer& expected,
                           const LayerStack& stack, BorrowedFd split, Warnings& warnings) {
  Hasher blob_hasher;
  Hasher tar_hasher;
  std::uint64_t blob_size = 0;
  std::uint64_t tar_size = 0;

  // Images share layers by their digests, so we compute those here, between the decompressor and
  // the tar parser. A blob that exploits either of them then cannot pose as another layer.
  ObservedSource received(blob, [&](std::string_view chunk) {
    require_allowed_layer_size(blob_size += chunk.size());
    if (expected.blob) {
      blob_hasher.add(chunk);
    }
  });
  const std::unique_ptr<Source> decompressed =
      expected.is_plain ? nullptr : std::make_unique<ConfinedDecompressor>(launcher, received);
  ObservedSource tar(decompressed ? *decompressed : received, [&](std::string_view chunk) {
    require_allowed_layer_size(tar_size += chunk.size());
  });
  const auto hash = [&](std::string_view chunk) { tar_hasher.add(chunk); };
  const ReplacedFiles replaced(stack.top());
  unpack_confined(launcher, tar, hash, !expected.diff_id, stack, split, replaced, warnings);

  if (expected.blob) {
    blob_hasher.finish().require(*expected.blob, "it");
  }
  const Digest diff_id = tar_hasher.finish();
  if (expected.diff_id) {
    diff_id.require(*expected.diff_id, "its tar");
  }
  if (!replaced.empty()) {
    embed_replaced(launcher, replaced, split);
  }
  replaced.remove();
  return {diff_id, tar_size};
}

}  // namespace hutch::images
