#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// One blocking read. Empty at the end of the stream, or if there is none.
std::string read_chunk(BorrowedFd stream);

using Sink = std::function<void(std::string_view chunk)>;

/// Sends what fits without blocking, and returns how much. Input that the command will never read
/// counts as sent.
std::size_t send_some(BorrowedFd stream, std::string_view input);
/// Passes a chunk on if poll(2) found one, and at the end takes the stream out of the poll.
void collect(pollfd& stream, const Sink& sink);

/// A command's streams, any of which may be absent.
struct CommandStreams {
  BorrowedFd in;
  BorrowedFd out;
  BorrowedFd err;
};

/// Sends `input` and then end of file, and passes all output on. It can be interrupted.
void exchange(const CommandStreams& command, std::string_view input, const Sink& on_out,
              const Sink& on_err);

/// A command that Hutch runs for its own ends, as the sandbox's user, and does not trust.
struct Errand {
  std::vector<std::string> args;
  std::string_view input;
  std::chrono::milliseconds timeout;
  std::size_t largest_output = 0;
  /// The status by which it says that the request is at fault.
  std::optional<int> refusal;
  /// If the caller gives up, it is sent this, rather than being killed.
  std::optional<int> stop_signal;
};

/// If the command fails, its last words are the error.
std::string output_of(const Handle& sandbox, const Errand& errand);

/// The last line of a command's stderr, safe to print.
std::optional<std::string> last_words(std::string_view errors);

}  // namespace hutch::sandbox
