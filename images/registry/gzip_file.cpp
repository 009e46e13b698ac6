#include "images/registry/gzip_file.hpp"

#include <zlib.h>

#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/io.hpp"
#include "images/stream/hasher.hpp"

namespace hutch::images {

// ISA-L is faster, but its output depends on the instructions that the processor has.
Descriptor write_gzip_file(Source& input, BorrowedFd file) {
  constexpr int gzip_window = MAX_WBITS + 16;
  constexpr int memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    fail(ErrorCode::failed, "zlib cannot start");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, ::deflateEnd);

  std::vector<char> buffer(chunk_size);
  Hasher hasher;
  std::uint64_t size = 0;
  for (bool at_end = false; !at_end;) {
    const std::string_view chunk = input.next();
    at_end = chunk.empty();
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(chunk.data()));
    stream.avail_in = static_cast<uInt>(chunk.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = static_cast<uInt>(buffer.size());
      if (::deflate(&stream, at_end ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR) {
        fail(ErrorCode::failed, "zlib cannot compress it");
      }
      const std::string_view output(buffer.data(), buffer.size() - stream.avail_out);
      write_all(file, output);
      hasher.add(output);
      size += output.size();
    } while (stream.avail_out == 0);
  }
  return {.digest = hasher.finish(), .size = size};
}

}  // namespace hutch::images
