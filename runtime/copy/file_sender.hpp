#pragma once

#include <sys/stat.h>

#include <string>

#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

/// Sends the content of regular files that others may be writing. What arrives is a version that
/// the file had, or else it is an error. A file that is in use may grow meanwhile, as a log does.
class FileSender {
 public:
  FileSender(Writer& writer, const Progress& progress) : writer_(writer), progress_(progress) {}

  /// `status` must be from before any of the file was read.
  void send(BorrowedFd file, const struct stat& status);
  [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_; }

 private:
  /// The result of reading through a file once.
  struct Pass {
    off_t length = 0;
    std::uint64_t digest = 0;
  };
  enum class Purpose { send, verify };

  Pass read(BorrowedFd file, off_t size, bool is_sparse, Purpose purpose);
  void read_extent(BorrowedFd file, off_t end, Purpose purpose, Pass& pass);
  /// Returns the size of the piece, or 0 at the end of the file.
  std::size_t read_piece(BorrowedFd file, std::size_t left, Purpose purpose, Pass& pass);

  Writer& writer_;
  const Progress& progress_;
  std::uint64_t bytes_ = 0;
  std::string buffer_ = std::string(chunk_size, '\0');
};

}  // namespace hutch::copy
