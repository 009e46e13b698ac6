#pragma once

#include <archive.h>

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "images/stream/source.hpp"
#include "images/stream/sparse_file.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// Takes a tar in its order, and is told which bytes are the content of an entry.
class TarSink {
 public:
  virtual ~TarSink() = default;

  virtual void begin_entry(const std::string& path) = 0;
  virtual void add_framing(std::string_view bytes) = 0;
  /// `offset` is within the entry's file.
  virtual void add_content(std::uint64_t offset, std::string_view bytes) = 0;
};

/// Writes a POSIX tar. Unless `finish` is called, it gets no end marker, so a reader can tell.
class TarWriter {
 public:
  explicit TarWriter(BorrowedFd output);
  /// Writes zeros as holes. Writing more than `limit` bytes is an error.
  TarWriter(SparseFile& output, std::uint64_t limit);
  explicit TarWriter(TarSink& sink);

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
  void open(std::function<void(std::string_view)> write);
  void pass_to_sink(std::string_view bytes) const;
  void write_header(const TarEntry& entry, std::span<const Extent> data = {});
  void skip_hole(std::uint64_t size);
  void write_content(std::string_view data);
  void end_entry(const TarEntry& entry, std::uint64_t content_size);
  [[noreturn]] void fail_writing() const;

  std::function<void(std::string_view)> write_;
  std::exception_ptr write_error_;
  TarSink* sink_ = nullptr;
  /// The content that libarchive is being given, and its offset in the entry's file.
  std::string_view content_;
  std::uint64_t content_offset_ = 0;
  std::unique_ptr<archive, void (*)(archive*)> archive_;
};

}  // namespace hutch::images
