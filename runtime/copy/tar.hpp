#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::copy {

/// Writes the tree in a copy's stream to `tar`, with `name` for its top.
void stream_to_tar(BorrowedFd stream, BorrowedFd tar, const std::string& name);
/// Sends what it reads from `tar` as the contents of a directory.
void tar_to_stream(BorrowedFd tar, BorrowedFd stream);

// Both run `hutch-tar [NAME]`, with the tar as stdin or stdout. It finds the stream here, and
// answers on its channel.
inline constexpr BorrowedFd tar_stream{4};
struct TarDone {
  static constexpr std::string_view name = "done";
};

}  // namespace hutch::copy
