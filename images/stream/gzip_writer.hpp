#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

struct z_stream_s;

namespace hutch::images {

/// Compresses into a file or stream. It uses zlib, since the static
/// build has that already, and zstd's compressor is ten times as large.
class GzipWriter {
 public:
  /// `level` is from 1, the fastest, to 9.
  explicit GzipWriter(BorrowedFd output, int level = 1);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  /// `data` is less than 4 GiB.
  void write(std::string_view data);
  void finish();

 private:
  void compress(int flush);

  BorrowedFd output_;
  std::unique_ptr<z_stream_s> stream_;
  std::vector<char> buffer_;
};

}  // namespace hutch::images
