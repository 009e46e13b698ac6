#include "netns/gateway/http/decoder.hpp"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "base/error.hpp"

namespace hutch::netns::http {

class Decoder::Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Takes from the front of `input`, and returns how much of `output` it filled.
  virtual std::size_t decode(std::string_view& input, std::span<char> output) = 0;

  /// This is true before any input, and after a complete stream.
  bool is_whole = true;
};

namespace {

constexpr std::size_t most_codings = 3;
constexpr char usual_zlib_header = 0x78;

void require_intact(bool intact) {
  if (!intact) {
    fail(ErrorCode::failed, "a compressed response is damaged");
  }
}

class Zlib final : public Decoder::Stage {
 public:
  explicit Zlib(bool may_be_bare) : may_be_bare_(may_be_bare) {
    require_intact(inflateInit(&state_) == Z_OK);
  }
  ~Zlib() override { inflateEnd(&state_); }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    if (is_whole && input.empty()) {
      return 0;
    }
    if (is_whole && !is_plain_) {
      // Some servers mean bare deflate by "deflate". Its first byte is neither gzip's nor zlib's.
      const bool has_header = input[0] == 0x1f || (may_be_bare_ ? (input[0] & 0x8f) == Z_DEFLATED
                                                                : input[0] == usual_zlib_header);
      is_plain_ = !has_header && !may_be_bare_;
      constexpr int either_header = 32;
      inflateReset2(&state_, has_header ? MAX_WBITS + either_header : -MAX_WBITS);
    }
    if (is_plain_) {
      const std::size_t count = input.copy(output.data(), output.size());
      input.remove_prefix(count);
      return count;
    }
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = static_cast<uInt>(input.size());
    state_.next_out = reinterpret_cast<Bytef*>(output.data());
    state_.avail_out = static_cast<uInt>(output.size());
    const int result = inflate(&state_, Z_SYNC_FLUSH);
    require_intact(result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR);
    is_whole = result == Z_STREAM_END;
    input.remove_prefix(input.size() - state_.avail_in);
    return output.size() - state_.avail_out;
  }

 private:
  z_stream state_{};
  bool may_be_bare_;
  /// The rest is not gzip: it is padding, or the server has mislabelled a file.
  bool is_plain_ = false;
};

class Brotli final : public Decoder::Stage {
 public:
  Brotli() { require_intact(state_ != nullptr); }
  ~Brotli() override { BrotliDecoderDestroyInstance(state_); }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* next_out = reinterpret_cast<std::uint8_t*>(output.data());
    std::size_t unused = input.size();
    std::size_t room = output.size();
    const auto result =
        BrotliDecoderDecompressStream(state_, &unused, &next_in, &room, &next_out, nullptr);
    is_whole = result == BROTLI_DECODER_RESULT_SUCCESS;
    require_intact(result != BROTLI_DECODER_RESULT_ERROR && !(is_whole && unused > 0));
    input.remove_prefix(input.size() - unused);
    return output.size() - room;
  }

 private:
  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
};

class Zstd final : public Decoder::Stage {
 public:
  Zstd() {
    constexpr int largest_window_in_http = 23;
    require_intact(state_ != nullptr);
    ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, largest_window_in_http);
  }
  ~Zstd() override { ZSTD_freeDCtx(state_); }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    if (is_whole && input.empty()) {
      return 0;
    }
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t result = ZSTD_decompressStream(state_, &out, &in);
    require_intact(ZSTD_isError(result) == 0);
    is_whole = result == 0;
    input.remove_prefix(in.pos);
    return out.pos;
  }

 private:
  ZSTD_DCtx* state_ = ZSTD_createDCtx();
};

}  // namespace

Decoder::Decoder(const std::vector<std::string>& codings) {
  for (const std::string& coding : codings) {
    if (!knows(coding)) {
      fail(ErrorCode::unsupported, "a message has an encoding in which no secret can be found");
    }
    if (coding == "br") {
      stages_.push_back(std::make_unique<Brotli>());
    } else if (coding == "zstd") {
      stages_.push_back(std::make_unique<Zstd>());
    } else if (coding != "identity") {
      stages_.push_back(std::make_unique<Zlib>(coding == "deflate"));
    }
    if (stages_.size() > most_codings) {
      fail(ErrorCode::unsupported, "a response is compressed more than {} times", most_codings);
    }
  }
  std::ranges::reverse(stages_);
}

Decoder::~Decoder() = default;

bool Decoder::knows(std::string_view coding) {
  return coding == "gzip" || coding == "x-gzip" || coding == "deflate" || coding == "br" ||
         coding == "zstd" || coding == "identity";
}

void Decoder::feed_from(std::size_t stage, std::string_view piece, const Sink& sink) {
  if (stage == stages_.size()) {
    return sink(piece);
  }
  std::string output(64 << 10, '\0');
  std::size_t filled = 0;
  while (!piece.empty() || filled == output.size()) {
    filled = stages_[stage]->decode(piece, output);
    feed_from(stage + 1, {output.data(), filled}, sink);
  }
}

void Decoder::finish() const {
  for (const auto& stage : stages_) {
    require_intact(stage->is_whole);
  }
}

}  // namespace hutch::netns::http
