#pragma once

#include <poll.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Passes input to a command and takes its output, without a deadlock between the two.
namespace hutch {

/// One blocking read. Empty at the end of the stream, or if there is none.
std::string read_chunk(BorrowedFd stream);

using ChunkSink = std::function<void(std::string_view chunk)>;

/// Sends what fits without blocking, and returns how much. Input that the command will never read
/// counts as sent.
std::size_t send_some(BorrowedFd stream, std::string_view input);
/// Passes a chunk on if poll(2) found one, and at the end takes the stream out of the poll.
void collect(pollfd& stream, const ChunkSink& sink);

/// A command's streams, any of which may be absent.
struct CommandStreams {
  BorrowedFd in;
  BorrowedFd out;
  BorrowedFd err;
};

/// Sends `input` and then end of file, and passes all output on. It can be interrupted.
void exchange(const CommandStreams& command, std::string_view input, const ChunkSink& on_out,
              const ChunkSink& on_err);

/// The last line of a command's stderr, safe to print.
std::optional<std::string> last_line(std::string_view errors);

}  // namespace hutch
