#include "images/stream/tar_reader.hpp"

#include <archive_entry.h>

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

/// The largest id is refused, since chown takes it to mean "unchanged".
std::uint32_t checked_id(la_int64_t id, const std::string& path) {
  if (id < 0 || id >= std::numeric_limits<std::uint32_t>::max()) {
    fail(ErrorCode::invalid_argument, "{} has the owner {}, which is not a valid id", quote(path),
         id);
  }
  return static_cast<std::uint32_t>(id);
}

TarEntry convert(archive_entry* header) {
  TarEntry entry{.path = text_or_empty(::archive_entry_pathname(header)),
                 .symlink_target = text_or_empty(::archive_entry_symlink(header)),
                 .size = static_cast<std::uint64_t>(::archive_entry_size(header)),
                 .device = ::archive_entry_rdev(header)};
  entry.metadata = {
      .mode = ::archive_entry_mode(header),
      .uid = checked_id(::archive_entry_uid(header), entry.path),
      .gid = checked_id(::archive_entry_gid(header), entry.path),
      .modified = {::archive_entry_mtime(header), ::archive_entry_mtime_nsec(header)}};
  if (const char* target = ::archive_entry_hardlink(header)) {
    entry.hard_link = target;
  }
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  ::archive_entry_xattr_reset(header);
  while (::archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
    entry.metadata.attributes[name].assign(static_cast<const char*>(value), size);
  }
  return entry;
}

/// In the C locale, libarchive warns of each name that is not ASCII, and leaves its bytes alone.
bool is_about_encoding(std::string_view warning) {
  return warning.find("can't be converted from") != std::string_view::npos;
}

}  // namespace

/// Stands between a source and libarchive, and accounts for each byte: as a block, or as framing.
class TarReader::Framing final : public Source {
 public:
  Framing(Source& input, OnFraming observer) : input_(input), observer_(std::move(observer)) {}

  void follow(archive* reader) { reader_ = reader; }

  std::string_view next() override {
    pass_consumed();
    // libarchive is looking ahead, by no more than a header.
    held_ += chunk_;
    return chunk_ = input_.next();
  }

  /// libarchive consumes a block only in the call after the one that has returned it.
  void claim(std::string_view block) {
    pass_consumed();
    bool matches = true;
    take(block.size(), [&](std::string_view bytes) {
      matches = matches && (bytes.data() == block.data() || block.starts_with(bytes));
      block.remove_prefix(bytes.size());
    });
    if (!matches || !block.empty()) {
      fail(ErrorCode::unsupported, "this libarchive does not tell where a file's content lies");
    }
  }

  void pass_rest() {
    take(UINT64_MAX, observer_);
    for (std::string_view rest = input_.next(); !rest.empty(); rest = input_.next()) {
      observer_(rest);
    }
  }

 private:
  void pass_consumed() {
    if (const la_int64_t consumed = ::archive_filter_bytes(reader_, 0); consumed > position_) {
      take(consumed - position_, observer_);
    }
  }

  void take(std::uint64_t count, const OnFraming& use) {
    const std::string_view older = std::string_view(held_).substr(0, count);
    const std::string_view newer = chunk_.substr(0, count - older.size());
    for (const std::string_view bytes : {older, newer}) {
      if (!bytes.empty()) {
        use(bytes);
      }
    }
    position_ += std::ssize(older) + std::ssize(newer);
    held_.erase(0, older.size());
    chunk_.remove_prefix(newer.size());
  }

  Source& input_;
  OnFraming observer_;
  archive* reader_ = nullptr;
  /// The bytes that are not accounted for start here. They are `held_`, and then `chunk_`.
  la_int64_t position_ = 0;
  std::string held_;
  std::string_view chunk_;
};

TarReader::TarReader(Source& source, OnFraming on_framing)
    : framing_(on_framing ? std::make_unique<Framing>(source, std::move(on_framing)) : nullptr),
      input_(framing_ ? *framing_ : source) {
  if (framing_) {
    framing_->follow(input_.get());
  }
  ::archive_read_support_format_tar(input_.get());
  ::archive_read_support_format_empty(input_.get());
  if (input_.open() != ARCHIVE_OK) {
    fail(ErrorCode::invalid_argument, "it is not a tar archive ({})", input_.failure());
  }
}

TarReader::~TarReader() = default;

std::optional<TarEntry> TarReader::next_entry() {
  std::optional<TarEntry> entry = ended_ ? std::nullopt : read_header();
  if (!entry && framing_) {
    framing_->pass_rest();
  }
  return entry;
}

std::optional<TarEntry> TarReader::read_header() {
  archive_entry* header = nullptr;
  const int status = ::archive_read_next_header(input_.get(), &header);
  const la_int64_t position = ::archive_filter_bytes(input_.get(), 0);
  if (status == ARCHIVE_EOF) {
    ended_ = true;
    saw_end_marker_ = position > ::archive_read_header_position(input_.get());
    return std::nullopt;
  }
  if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || !is_about_encoding(input_.failure()))) {
    fail_reading();
  }
  TarEntry entry = convert(header);
  if (::archive_entry_sparse_count(header) == 0) {
    entry.content_offset = position;
  }
  content_size_ = entry.size;
  content_read_ = 0;
  return entry;
}

std::optional<TarReader::Block> TarReader::next_block() {
  const void* data = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int status = ::archive_read_data_block(input_.get(), &data, &size, &offset);
  if (status == ARCHIVE_EOF) {
    return std::nullopt;
  }
  if (status != ARCHIVE_OK) {
    ended_ = input_.source_ended() && content_read_ == content_size_;
    if (!ended_) {
      fail_reading();
    }
    return std::nullopt;  // Only the padding is missing.
  }
  const auto start = static_cast<std::uint64_t>(offset);
  content_read_ = start + size;
  const Block block{start, {static_cast<const char*>(data), size}};
  if (framing_) {
    framing_->claim(block.data);
  }
  return block;
}

void TarReader::require_end_marker() const {
  if (!saw_end_marker_) {
    fail_damaged("tar", "it is cut short");
  }
}

void TarReader::fail_reading() const {
  const std::string reason = input_.failure();
  fail_damaged("tar", input_.source_ended() ? "it is cut short" : reason);
}

}  // namespace hutch::images
