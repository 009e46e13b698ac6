#pragma once

#include <archive.h>

#include <memory>
#include <span>
#include <string_view>

#include "base/fd.hpp"
#include "images/stream/source.hpp"
#include "images/stream/sparse_file.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// Writes a POSIX tar. Unless `finish` is called, it gets no end marker, so a reader can tell.
class TarWriter {
 public:
  explicit TarWriter(BorrowedFd output);
  /// Writes zeros as holes. Writing more than `limit` bytes is an error.
  TarWriter(SparseFile& output, std::uint64_t limit);

  /// Adds an entry that has no content.
  void add(const TarEntry& entry);
  /// These take `entry.size` bytes; any other number is an error.
  void add(const TarEntry& entry, std::string_view content);
  void add(const TarEntry& entry, Source& content);
  /// Writes only the parts `data` of `file`, in GNU's sparse format 1.0.
  void add_sparse(const TarEntry& entry, BorrowedFd file, std::span<const Extent> data);

  void finish();

 private:
  TarWriter();
  void write_header(const TarEntry& entry, std::span<const Extent> data = {});
  void skip_hole(std::uint64_t size);
  void write_content(std::string_view data);
  void end_entry(const TarEntry& entry, std::uint64_t content_size);
  [[noreturn]] void fail_writing() const;

  SparseFile* sparse_ = nullptr;
  std::uint64_t limit_ = 0;
  std::unique_ptr<archive, void (*)(archive*)> archive_;
};

}  // namespace hutch::images
