#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/fd.hpp"

namespace hutch {

/// `std::nullopt` means no limit.
using Timeout = std::optional<std::chrono::milliseconds>;

/// Makes one blocking read. Returns 0 at the end of the stream.
std::size_t read_some(BorrowedFd fd, std::span<char> buffer);
/// Reads to the end of the stream. Throws if it has more than `limit` bytes.
std::string read_all(BorrowedFd fd, std::size_t limit);
void write_all(BorrowedFd fd, std::string_view data);
/// Like write_all, for a socket. A closed peer is an error, not a SIGPIPE.
void send_all(BorrowedFd socket, std::string_view data);

/// Calls poll(2), and resumes it after a signal. Returns false if the time ran out.
bool wait_for_any(std::span<pollfd> requests, Timeout timeout = {});
bool wait_for(BorrowedFd fd, short events, Timeout timeout = {});

void set_nonblocking(BorrowedFd fd);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair(int type);
/// Returns a memfd that holds `content`, positioned at its start.
Fd make_memory_file(const char* name, std::string_view content);

}  // namespace hutch
