#pragma once

#include <memory>
#include <string_view>

#include "images/stream/source.hpp"

namespace hutch::images {

inline constexpr std::size_t tar_header_size = 512;

// These two take a stream's first `tar_header_size` bytes or more, or all of a shorter stream.

bool starts_with_tar_header(std::string_view start);
/// A tar begins with a file's name, which may look like a compressor's signature. It is plain then.
bool is_compressed(std::string_view start);

/// The content of a stream that is plain or in gzip, zstd, xz or bzip2. Its first bytes decide,
/// since names and media types often lie.
class DecompressedSource final : public Source {
 public:
  explicit DecompressedSource(Source& input);

  std::string_view next() override { return decoder_ ? decoder_->next() : input_.next(); }
  std::string_view next_in(std::span<char> room) override {
    return decoder_ ? decoder_->next_in(room) : input_.next();
  }

 private:
  PeekedSource input_;
  std::unique_ptr<Source> decoder_;
};

// Each decoder reads every member or frame of its input, and verifies their checksums.

std::unique_ptr<Source> make_gzip_decoder(Source& input);
std::unique_ptr<Source> make_zstd_decoder(Source& input);
/// No layer is in these formats, but root filesystems and saved images often are.
std::unique_ptr<Source> make_xz_or_bzip2_decoder(Source& input);

[[noreturn]] void fail_damaged(std::string_view format, std::string_view reason);

}  // namespace hutch::images
