#include "images/stream/decompress.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

using namespace std::string_view_literals;

using MakeDecoder = std::unique_ptr<Source> (*)(Source&);

bool is_zstd(std::string_view start) {
  const bool skippable_frame =
      start.size() >= 4 && (start[0] & 0xf0) == 0x50 && start.substr(1, 3) == "\x2a\x4d\x18";
  return skippable_frame || start.starts_with("\x28\xb5\x2f\xfd");
}

bool is_bzip2(std::string_view start) {
  return start.size() >= 10 && start.starts_with("BZh") && start.substr(4, 6) == "1AY&SY";
}

/// Returns null for an uncompressed stream.
MakeDecoder choose_decoder(std::string_view start) {
  if (starts_with_tar_header(start)) {
    return nullptr;
  }
  if (start.starts_with("\x1f\x8b\x08")) {
    return make_gzip_decoder;
  }
  if (is_zstd(start)) {
    return make_zstd_decoder;
  }
  return start.starts_with("\xfd\x37zXZ\0"sv) || is_bzip2(start) ? make_xz_or_bzip2_decoder
                                                                 : nullptr;
}

}  // namespace

// The oldest tars have no signature, so it is the checksum that marks a header.
bool starts_with_tar_header(std::string_view start) {
  constexpr std::size_t field_offset = 148;
  constexpr std::size_t field_size = 8;
  if (start.size() < tar_header_size) {
    return false;
  }
  std::string header(start.substr(0, tar_header_size));
  header.replace(field_offset, field_size, field_size, ' ');
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  const std::string_view digits = trim(cut(start.substr(field_offset, field_size), '\0').before);
  return parse_integer<unsigned>(digits, 8) ==
         std::accumulate(header.begin(), header.end(), 0U, add);
}

bool is_compressed(std::string_view start) {
  return choose_decoder(start) != nullptr;
}

void fail_damaged(std::string_view format, std::string_view reason) {
  fail(ErrorCode::invalid_argument, "the {} data is damaged ({}); get a fresh copy", format,
       reason);
}

DecompressedSource::DecompressedSource(Source& input) : input_(input, tar_header_size) {
  if (const MakeDecoder make = choose_decoder(input_.start())) {
    decoder_ = make(input_);
  }
}

}  // namespace hutch::images
