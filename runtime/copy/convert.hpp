#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Converts between a copy's stream and the content of one regular file, or a tar.
namespace hutch::copy {

void content_to_stream(BorrowedFd stream, std::string_view content, mode_t permissions);
/// These two throw if the file has more than `limit` bytes.
std::string stream_to_content(BorrowedFd stream, std::size_t limit);
/// Calls `take` with each piece that is no hole, and lastly with an empty one at the file's end.
void stream_to_pieces(
    BorrowedFd stream, std::uint64_t limit,
    const std::function<void(std::uint64_t offset, std::string_view bytes)>& take);

/// Writes the tree in a copy's stream to `tar`, with `name` for its top.
void stream_to_tar(BorrowedFd stream, BorrowedFd tar, const std::string& name);
/// Sends what it reads from `tar` as the contents of a directory.
void tar_to_stream(BorrowedFd tar, BorrowedFd stream);

// These two run `hutch-tar [NAME]`, with the tar as stdin or stdout. It finds the stream here, and
// answers on its channel.
inline constexpr BorrowedFd tar_stream{4};
struct TarDone {
  static constexpr std::string_view name = "done";
};

}  // namespace hutch::copy
