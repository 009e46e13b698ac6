#pragma once

#include <memory>
#include <string_view>

#include "images/stream/source.hpp"

// Each decoder reads every member or frame of its input, and verifies their checksums.
namespace hutch::images {

std::unique_ptr<Source> make_gzip_decoder(Source& input);
std::unique_ptr<Source> make_zstd_decoder(Source& input);
/// No layer is in these formats, but root filesystems and saved images often are.
std::unique_ptr<Source> make_xz_or_bzip2_decoder(Source& input);

[[noreturn]] void fail_damaged(std::string_view format, std::string_view reason);

}  // namespace hutch::images
