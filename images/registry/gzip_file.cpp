#include "images/registry/gzip_file.hpp"

#include "images/stream/gzip_writer.hpp"
#include "images/stream/hasher.hpp"

namespace hutch::images {

// ISA-L is faster than zlib, but its output depends on the instructions that the processor has.
Descriptor write_gzip_file(Source& input, BorrowedFd file) {
  // That is Docker's. A blob is compressed once and downloaded often.
  constexpr int level = 6;
  GzipWriter writer(file, level);
  for (std::string_view chunk = input.next(); !chunk.empty(); chunk = input.next()) {
    writer.write(chunk);
  }
  writer.finish();

  FileSource written(duplicate(file));
  const std::uint64_t size = written.bytes_left();
  return {.digest = hash_all(written), .size = size};
}

}  // namespace hutch::images
