#include "runtime/docker/listener.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "base/variable.hpp"

namespace hutch::docker {
namespace {

void remove_stale_socket(BorrowedFd directory, const std::string& name) {
  const auto status = try_status_of(directory, name);
  if (!status) {
    return;
  }
  if (!S_ISSOCK(status->st_mode)) {
    fail(ErrorCode::conflict, "it exists, and is not a socket");
  }
  if (try_connect_in(directory, name, SOCK_STREAM | SOCK_NONBLOCK) || errno != ECONNREFUSED) {
    fail(ErrorCode::conflict, "another server is listening on it");
  }
  remove_file(directory, name);
}

int socket_option(BorrowedFd socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  check(::getsockopt(socket.get(), SOL_SOCKET, name, &value, &size), "examine the passed socket");
  return value;
}

}  // namespace

SocketFile::SocketFile(const std::string& path) {
  in_context("the socket " + quote(path), [&] {
    if (constexpr std::size_t longest = sizeof sockaddr_un::sun_path - 1; path.size() > longest) {
      fail(ErrorCode::invalid_argument, "clients need a path of at most {} bytes", longest);
    }
    if (path.find("://") != std::string::npos) {
      fail(ErrorCode::invalid_argument, "give a path and no URL; there is no TCP listener");
    }
    refuse_tilde(path);
    const PathParts parts = split_path(path);
    directory_ = open_file(current_directory, parts.parent, O_PATH | O_DIRECTORY);
    name_ = parts.name;
    remove_stale_socket(directory_, name_);

    const std::string draft = ".hutch-" + random_hex(16);
    const mode_t mask = ::umask(0177);
    socket_ = listen_in(directory_, draft, SOCK_STREAM);
    ::umask(mask);
    inode_ = try_status_of(directory_, draft).value().st_ino;
    // Unlike a rename, a link fails if another server has taken the name meanwhile.
    const int linked =
        ::linkat(directory_.get(), draft.c_str(), directory_.get(), name_.c_str(), 0);
    const int error_number = errno;
    remove_file(directory_, draft);
    if (linked < 0) {
      throw system_error(error_number, "create it");
    }
  });
}

void SocketFile::close() noexcept {
  struct stat status {};
  if (socket_ && ::fstatat(directory_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      status.st_ino == inode_) {
    ::unlinkat(directory_.get(), name_.c_str(), 0);
  }
  socket_.reset();
}

Fd take_activated_socket() {
  if (variable("LISTEN_PID") != std::to_string(::getpid())) {
    fail(ErrorCode::invalid_argument, "expected -- COMMAND or --socket; see 'hutch serve --help'");
  }
  if (variable("LISTEN_FDS") != "1") {
    fail(ErrorCode::invalid_argument, "the socket unit must pass exactly one socket");
  }
  Fd socket(3);
  if (socket_option(socket, SO_DOMAIN) != AF_UNIX ||
      socket_option(socket, SO_TYPE) != SOCK_STREAM || socket_option(socket, SO_ACCEPTCONN) == 0) {
    fail(ErrorCode::invalid_argument,
         "the socket unit must have ListenStream=PATH and Accept=no; there is no TCP listener");
  }
  check(::fcntl(socket.get(), F_SETFD, FD_CLOEXEC), "keep the passed socket to ourselves");
  return socket;
}

ucred peer_of(BorrowedFd socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a client");
  return peer;
}

}  // namespace hutch::docker
