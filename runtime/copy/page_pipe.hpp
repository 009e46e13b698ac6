#pragma once

#include <sys/types.h>

#include <cstddef>

#include "base/io.hpp"

namespace hutch::copy {

/// Passes a file's cached pages to a socket without copying them. Unlike sendfile(2), it tells how
/// many bytes there are before the first is sent, so a file that shrinks cannot break the stream.
class PagePipe {
 public:
  explicit PagePipe(std::size_t wanted_capacity);

  /// Returns how many bytes it took. After 0, a plain read finds the end, the error or the data.
  std::size_t fill(BorrowedFd file, off_t offset, std::size_t most);
  /// To a blocking socket. A closed peer is an error, not a SIGPIPE.
  void drain(BorrowedFd socket);

 private:
  Pipe pipe_ = make_pipe();
  std::size_t held_ = 0;
};

}  // namespace hutch::copy
