#pragma once

#include <cstdint>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::images {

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
