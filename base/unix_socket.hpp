#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Sockets in the filesystem. Each is named within a directory, so its path may be of any length.
namespace hutch {

/// `type` is as for socket(2). Replaces what has that name.
Fd listen_in(BorrowedFd directory, const std::string& name, int type);
/// On failure, returns an empty `Fd` and sets errno.
Fd try_connect_in(BorrowedFd directory, const std::string& name, int type);
/// Looks for sockets that take connections. Unlike a connection, it wakes no one. Threads may share
/// it.
class SocketProbe {
 public:
  SocketProbe();
  [[nodiscard]] bool is_bound_in(BorrowedFd directory, const std::string& name) const;

 private:
  Fd socket_;
};

/// Returns the result of one sendmsg(2). A closed peer gives an error instead of SIGPIPE.
ssize_t send_with_fds(BorrowedFd socket, std::string_view data, std::span<const BorrowedFd> fds);

}  // namespace hutch
