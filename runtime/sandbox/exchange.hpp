#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::sandbox {

/// One blocking read. Empty at the end of the stream, or if there is none.
std::string read_chunk(BorrowedFd stream);

using Sink = std::function<void(std::string_view chunk)>;

/// A command's streams, any of which may be absent.
struct CommandStreams {
  BorrowedFd in;
  BorrowedFd out;
  BorrowedFd err;
};

/// Sends `input` and then end of file, and passes all output on. It can be interrupted.
void exchange(const CommandStreams& command, std::string_view input, const Sink& on_out,
              const Sink& on_err);

}  // namespace hutch::sandbox
