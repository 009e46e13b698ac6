#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "images/stream/archive_input.hpp"
#include "images/stream/source.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// Parses an uncompressed tar. As in Docker, the stream may be empty, and may end right after its
/// last file's content. The thread must be in the C locale, or libarchive rewrites names.
class TarReader final : public EntryReader {
 public:
  /// With `on_framing`, it reads all of `source`.
  explicit TarReader(Source& source, OnFraming on_framing = {});
  ~TarReader() override;

  std::optional<TarEntry> next_entry() override;
  std::optional<Block> next_block() override;

  /// Throws if the tar had no end marker. Call it after the last entry if there is no digest to
  /// check, since only the marker shows that the tar was not truncated between two entries.
  void require_end_marker() const;

 private:
  class Framing;

  std::optional<TarEntry> read_header();
  [[noreturn]] void fail_reading() const;

  std::unique_ptr<Framing> framing_;
  ArchiveInput input_;
  std::uint64_t content_size_ = 0;
  std::uint64_t content_read_ = 0;
  bool ended_ = false;
  bool saw_end_marker_ = false;
};

}  // namespace hutch::images
