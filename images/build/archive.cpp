#include "images/build/archive.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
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

  bool has_first_entry() {
    first_ = entries_.next_entry();
    return first_.has_value();
  }

  std::optional<TarEntry> next_entry() override {
    std::optional<TarEntry> entry = first_ ? std::exchange(first_, {}) : entries_.next_entry();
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
  std::optional<TarEntry> first_;
};

}  // namespace

bool may_be_archive(std::string_view start) {
  using namespace std::string_view_literals;
  const std::string_view header = start.substr(0, archive_start_size);
  // A tar's header has an octal checksum, and padding that no text has, even in UTF-16.
  return is_compressed(start) ||
         (header.size() == archive_start_size &&
          header.find("\0\0\0"sv) != std::string_view::npos &&
          header.substr(148, 8).find_first_not_of("01234567 \0"sv) == std::string_view::npos);
}

bool extract_archive(const Launcher& launcher, Source& stream, const Extraction& extraction,
                     Warnings& warnings) {
  ConfinedDecompressor tar(launcher, stream);
  Ring bytes = make_ring();
  Ring parsed = make_ring();
  const TaskProcess parser = launcher.start(
      ParseTask{.needs_end_marker = extraction.must_be_archive},
      {bytes.read.socket, bytes.read.memory, parsed.write.socket, parsed.write.memory});
  bytes.read = {};
  parsed.write = {};
  RingReader from_parser(std::move(parsed.read), "the tar's parser");
  ArchiveEntries entries(from_parser, extraction.owner, warnings);

  Pump pump(tar, RingWriter(std::move(bytes.write)));
  bool is_archive = extraction.must_be_archive;
  try {
    is_archive = entries.has_first_entry() || is_archive;
    if (is_archive) {
      unpack_layer(entries, extraction.open_target(), warnings);
      pump.finish();
    }
  } catch (const Error& error) {
    if (is_archive || error.code() != ErrorCode::invalid_argument) {
      pump.stop();
      throw;
    }
  }
  return is_archive;
}

}  // namespace hutch::images
