#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "images/stream/archive_input.hpp"
#include "images/stream/source.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// Parses an uncompressed tar. As in Docker, the stream may be empty, and may end right after its
/// last file's content. The thread must be in the C locale, or libarchive rewrites names.
class TarReader {
 public:
  /// A part of a file. What lies between the parts is zeros.
  struct Block {
    std::uint64_t offset;
    std::string_view data;
  };

  explicit TarReader(Source& source);

  std::optional<TarEntry> next_entry();
  /// Of the current entry. It is valid until the next call.
  std::optional<Block> next_block();
  /// Where the current entry's content starts in the stream. Nothing if it is stored sparse.
  [[nodiscard]] std::optional<std::uint64_t> content_offset() const { return content_offset_; }

  /// For a tar that no digest vouches for, once its entries are read: throws if it has no end
  /// marker, which is all that shows a cut between two entries.
  void require_end_marker() const;

 private:
  [[noreturn]] void fail_reading() const;

  ArchiveInput input_;
  std::optional<std::uint64_t> content_offset_;
  std::uint64_t content_size_ = 0;
  std::uint64_t content_read_ = 0;
  bool ended_ = false;
  bool saw_end_marker_ = false;
};

}  // namespace hutch::images
