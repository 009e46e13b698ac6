#include "images/stream/gzip_writer.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "base/io.hpp"

namespace hutch::images {

GzipWriter::GzipWriter(BorrowedFd output, int level)
    : output_(output), stream_(std::make_unique<z_stream>()), buffer_(64 << 10) {
  constexpr int with_gzip_header = 16;
  constexpr int usual_memory_level = 8;
  if (deflateInit2(stream_.get(), level, Z_DEFLATED, MAX_WBITS + with_gzip_header,
                   usual_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() {
  ::deflateEnd(stream_.get());
}

void GzipWriter::write(std::string_view data) {
  stream_->next_in = reinterpret_cast<const Bytef*>(data.data());
  stream_->avail_in = static_cast<uInt>(data.size());
  compress(Z_NO_FLUSH);
}

void GzipWriter::finish() {
  compress(Z_FINISH);
}

// zlib has more to give exactly if it has filled the buffer. It fails only if it is misused.
void GzipWriter::compress(int flush) {
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_->avail_out = static_cast<uInt>(buffer_.size());
    ::deflate(stream_.get(), flush);
    write_all(output_, {buffer_.data(), buffer_.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

}  // namespace hutch::images
