#include "images/build/archive.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/confined/decompressor.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/ring.hpp"
#include "images/confined/tasks.hpp"
#include "images/layer/path.hpp"
#include "images/layer/unpack.hpp"
#include "images/layer/whiteout.hpp"
#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

/// The entries of an archive that is no layer, and so has no whiteouts.
class ArchiveEntries final : public EntryReader {
 public:
  ArchiveEntries(Source& parser, const std::optional<FileOwner>& owner, Warnings& warnings)
      : entries_(parser), owner_(owner), warnings_(warnings) {}

  std::optional<TarEntry> next_entry() override {
    std::optional<TarEntry> entry = entries_.next_entry();
    while (entry && is_left_out(*entry)) {
      entry = entries_.next_entry();
    }
    if (entry && owner_) {
      entry->metadata.uid = owner_->uid;
      entry->metadata.gid = owner_->gid;
    }
    return entry;
  }

  std::optional<Block> next_block() override { return entries_.next_block(); }

 private:
  bool is_left_out(const TarEntry& entry) {
    const Path path = parse_path(entry.path);
    const auto is_marker = [](const std::string& name) {
      return name.starts_with(whiteout_prefix);
    };
    if (std::ranges::any_of(path, is_marker)) {
      warnings_.add("whiteout",
                    fmt::format("a layer cannot hold a name like {}, so it was left out",
                                quote(path_text(path))));
      return true;
    }
    return path.empty();
  }

  EntryReceiver entries_;
  std::optional<FileOwner> owner_;
  Warnings& warnings_;
};

}  // namespace

bool may_be_archive(std::string_view start) {
  return is_compressed(start) || starts_with_tar_header(start);
}

bool extract_archive(const Launcher& launcher, Source& stream, const Extraction& extraction,
                     Warnings& warnings) {
  ConfinedDecompressor decompressed(launcher, stream);
  PeekedSource tar(decompressed, tar_header_size);
  if (!extraction.must_be_archive && !starts_with_tar_header(tar.start())) {
    return false;
  }
  Ring bytes = make_ring();
  Ring parsed = make_ring();
  const TaskProcess parser = launcher.start(
      ParseTask{.needs_end_marker = extraction.needs_end_marker},
      {bytes.read.socket, bytes.read.memory, parsed.write.socket, parsed.write.memory});
  bytes.read = {};
  parsed.write = {};
  RingReader from_parser(std::move(parsed.read), "the tar's parser");
  ArchiveEntries entries(from_parser, extraction.owner, warnings);

  Pump pump(tar, RingWriter(std::move(bytes.write)));
  try {
    unpack_layer(entries, extraction.open_target(), warnings);
  } catch (const std::exception&) {
    pump.stop();
    throw;
  }
  pump.finish();
  return true;
}

}  // namespace hutch::images
