#include <isa-l/igzip_lib.h>

#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

/// Uses ISA-L, which inflates about three times as fast as zlib.
class GzipDecoder final : public Source {
 public:
  explicit GzipDecoder(Source& input) : input_(input) {
    ::isal_inflate_init(&state_);
    state_.block_state = ISAL_BLOCK_FINISH;
  }

  std::string_view next() override { return next_in(buffer_); }

  std::string_view next_in(std::span<char> room) override {
    state_.next_out = reinterpret_cast<std::uint8_t*>(room.data());
    state_.avail_out = static_cast<std::uint32_t>(room.size());
    while (state_.avail_out == room.size()) {
      if (state_.block_state == ISAL_BLOCK_FINISH && !start_member()) {
        break;
      }
      inflate();
    }
    return {room.data(), room.size() - state_.avail_out};
  }

 private:
  bool have_input() {
    if (state_.avail_in == 0) {
      const std::string_view chunk = input_.next();
      state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(chunk.data()));
      state_.avail_in = static_cast<std::uint32_t>(chunk.size());
    }
    return state_.avail_in != 0;
  }

  /// Left to itself, isal_inflate forgets the flags of a header that spans two chunks.
  bool start_member() {
    if (!have_input()) {
      return false;
    }
    ::isal_inflate_reset(&state_);
    isal_gzip_header header{};
    ::isal_gzip_header_init(&header);
    int result = ISAL_END_INPUT;
    while (result == ISAL_END_INPUT && have_input()) {
      result = ::isal_read_gzip_header(&state_, &header);
    }
    if (result != ISAL_DECOMP_OK) {
      fail_damaged("gzip", result == ISAL_END_INPUT ? "it is cut short" : "a header is invalid");
    }
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    return true;
  }

  void inflate() {
    const bool input_ended = !have_input();
    const std::uint32_t room = state_.avail_out;
    const int result = ::isal_inflate(&state_);
    if (result != ISAL_DECOMP_OK) {
      fail_damaged(
          "gzip", result == ISAL_INCORRECT_CHECKSUM ? "a checksum is wrong" : "a block is invalid");
    }
    if (input_ended && state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH) {
      fail_damaged("gzip", "it is cut short");
    }
  }

  Source& input_;
  inflate_state state_{};
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

std::unique_ptr<Source> make_gzip_decoder(Source& input) {
  return std::make_unique<GzipDecoder>(input);
}

}  // namespace hutch::images
