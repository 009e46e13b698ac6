#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

/// The static build uses this, since distributions ship ISA-L as a shared library only.
class ZlibGzipDecoder final : public Source {
 public:
  explicit ZlibGzipDecoder(Source& input) : input_(input) {
    constexpr int with_gzip_header = 16;
    if (::inflateInit2(&stream_, MAX_WBITS + with_gzip_header) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~ZlibGzipDecoder() override { ::inflateEnd(&stream_); }

  std::string_view next() override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_out = chunk_size;
    while (stream_.avail_out == chunk_size) {
      if (!have_input() && between_members_) {
        break;
      }
      inflate();
    }
    return {buffer_.data(), chunk_size - stream_.avail_out};
  }

 private:
  bool have_input() {
    if (stream_.avail_in == 0) {
      const std::string_view chunk = input_.next();
      stream_.next_in = reinterpret_cast<const Bytef*>(chunk.data());
      stream_.avail_in = static_cast<uInt>(chunk.size());
    }
    return stream_.avail_in != 0;
  }

  void inflate() {
    const int result = ::inflate(&stream_, Z_NO_FLUSH);
    between_members_ = result == Z_STREAM_END;
    if (between_members_) {
      ::inflateReset(&stream_);
    } else if (result == Z_BUF_ERROR) {
      fail_damaged("gzip", "it is cut short");
    } else if (result != Z_OK) {
      fail_damaged("gzip", stream_.msg != nullptr ? stream_.msg : ::zError(result));
    }
  }

  Source& input_;
  z_stream stream_{};
  bool between_members_ = true;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

std::unique_ptr<Source> make_gzip_decoder(Source& input) {
  return std::make_unique<ZlibGzipDecoder>(input);
}

}  // namespace hutch::images
