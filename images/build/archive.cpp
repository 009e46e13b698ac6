#include "images/build/archive.hpp"

#include <algorithm>

#include "images/confined/decompressor.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/parser.hpp"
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
      warn_of_whiteout_name(path, warnings_);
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
  parse_confined(launcher, tar, {.needs_end_marker = extraction.needs_end_marker},
                 [&](Source& parsed) {
                   ArchiveEntries entries(parsed, extraction.owner, warnings);
                   unpack_layer(entries, extraction.open_target(), warnings);
                 });
  return true;
}

}  // namespace hutch::images
