#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <string>

#include "base/fd.hpp"

namespace hutch::docker {

/// A listening socket in the filesystem, which only our user can connect to. Create it before any
/// thread, since it changes the umask for a moment.
class SocketFile {
 public:
  /// Replaces a socket that nobody listens on, and refuses any other file. The name appears only
  /// once clients can connect.
  explicit SocketFile(const std::string& path);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile() { close(); }

  [[nodiscard]] BorrowedFd fd() const { return socket_; }
  /// Deletes the file too, unless it is another's by now.
  void close() noexcept;
  /// Leaves the socket to a process that has inherited it.
  void release() { socket_.reset(); }

 private:
  Fd directory_;
  std::string name_;
  Fd socket_;
  ino_t inode_ = 0;
};

/// The socket that a service manager has passed, as sd_listen_fds(3) describes. Throws if there is
/// none.
Fd take_activated_socket();

/// The process that has connected.
ucred peer_of(BorrowedFd socket);

}  // namespace hutch::docker
