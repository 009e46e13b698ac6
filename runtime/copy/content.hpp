#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Converts between a copy's stream and the content of one regular file.
namespace hutch::copy {

void content_to_stream(BorrowedFd stream, std::string_view content, mode_t permissions);
/// These two throw if the file has more than `limit` bytes.
std::string stream_to_content(BorrowedFd stream, std::size_t limit);
/// Leaves the position of `file` at its start.
void stream_to_file(BorrowedFd stream, BorrowedFd file, std::uint64_t limit);

}  // namespace hutch::copy
