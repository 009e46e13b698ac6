#include "images/stream/tar_reader.hpp"

#include <archive_entry.h>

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

TarReader::TarReader(Source& source) : input_(source) {
  ::archive_read_support_format_tar(input_.get());
  ::archive_read_support_format_empty(input_.get());
  if (input_.open() != ARCHIVE_OK) {
    fail(ErrorCode::invalid_argument, "it is not a tar archive ({})", input_.failure());
  }
}

std::optional<TarEntry> TarReader::next_entry() {
  if (ended_) {
    return std::nullopt;
  }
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
  return Block{start, {static_cast<const char*>(data), size}};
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
