#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Returns the parts of a regular file's first `size` bytes that are not holes, in order. A hole of
/// less than `smallest_hole` bytes between two of them counts as data.
std::vector<Extent> data_extents(BorrowedFd file, std::uint64_t size, std::uint64_t smallest_hole);

/// Copies a regular file into an empty one, without reading its holes.
void copy_sparse(BorrowedFd from, BorrowedFd to);

/// Fills an empty file from front to back, and leaves holes for blocks of zeros.
class SparseFile {
 public:
  explicit SparseFile(Fd file) : file_(std::move(file)) {}

  [[nodiscard]] BorrowedFd fd() const { return file_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  void append(std::string_view data);
  /// Adds zeros.
  void extend_to(std::uint64_t size) { size_ = size; }
  /// Without this, a hole at the end is lost.
  void finish();

 private:
  void write(std::string_view data);

  Fd file_;
  std::uint64_t size_ = 0;
  std::uint64_t written_to_ = 0;
};

}  // namespace hutch::images
