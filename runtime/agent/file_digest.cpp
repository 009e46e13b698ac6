#include "runtime/agent/file_digest.hpp"

#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "runtime/copy/halves.hpp"

namespace hutch::agent {

images::Digest digest_of(BorrowedFd file, const std::function<void(std::string_view)>& each) {
  std::string buffer(copy::chunk_size, '\0');
  return images::Digest::of_pieces([&] {
    throw_if_interrupted();
    const std::string_view piece(buffer.data(), read_some(file, buffer));
    if (each) {
      each(piece);
    }
    return piece;
  });
}

}  // namespace hutch::agent
