#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::copy {

/// Writes the tree in a copy's stream to stdout as a tar, with `name` for its top.
void stream_to_tar(BorrowedFd stream, const std::string& name);
/// Sends the tar on stdin as the contents of a directory.
void tar_to_stream(BorrowedFd stream);

// Both run `hutch-tar [NAME]`, which finds the stream here and answers on its channel.
inline constexpr BorrowedFd tar_stream{4};
struct TarDone {
  static constexpr std::string_view name = "done";
};

}  // namespace hutch::copy
