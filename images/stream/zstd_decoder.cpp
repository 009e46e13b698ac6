#include <zstd.h>

#include <new>

#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

class ZstdDecoder final : public Source {
 public:
  explicit ZstdDecoder(Source& input) : input_(input) {
    if (!context_) {
      throw std::bad_alloc();
    }
  }

  std::string_view next() override { return next_in(buffer_); }

  std::string_view next_in(std::span<char> room) override {
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    while (output.pos == 0) {
      if (pending_.pos == pending_.size) {
        const std::string_view chunk = input_.next();
        pending_ = {chunk.data(), chunk.size(), 0};
      }
      if (pending_.size == 0 && !in_frame_) {
        break;
      }
      const std::size_t result = ::ZSTD_decompressStream(context_.get(), &output, &pending_);
      if (::ZSTD_isError(result) != 0) {
        fail_damaged("zstd", ::ZSTD_getErrorName(result));
      }
      in_frame_ = result != 0;
      if (pending_.size == 0 && output.pos == 0 && in_frame_) {
        fail_damaged("zstd", "it is cut short");
      }
    }
    return {room.data(), output.pos};
  }

 private:
  Source& input_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{::ZSTD_createDCtx(),
                                                                   ::ZSTD_freeDCtx};
  ZSTD_inBuffer pending_{};
  bool in_frame_ = false;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

std::unique_ptr<Source> make_zstd_decoder(Source& input) {
  return std::make_unique<ZstdDecoder>(input);
}

}  // namespace hutch::images
