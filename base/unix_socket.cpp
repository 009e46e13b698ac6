#include "base/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch {
namespace {

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size()) {
    throw system_error(ENAMETOOLONG, fmt::format("name the socket {}", quote(path)));
  }
  return address;
}

Fd open_socket(int type) {
  return Fd(check(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "create a socket"));
}

}  // namespace

Fd listen_in(BorrowedFd directory, const std::string& name, int type) {
  remove_file(directory, name);
  Fd socket = open_socket(type);
  const sockaddr_un address = address_of(fmt::format("{}/{}", proc_path(directory), name));
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "create the socket {}", quote(name));
  check(::listen(socket.get(), SOMAXCONN), "listen on {}", quote(name));
  return socket;
}

Fd try_connect_in(BorrowedFd directory, const std::string& name, int type) {
  const Fd file(::openat(directory.get(), name.c_str(), O_PATH | O_CLOEXEC));
  if (!file) {
    return {};
  }
  Fd socket = open_socket(type);
  const sockaddr_un address = address_of(proc_path(file));
  const auto connect = [&] {
    return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  };
  return retry_interrupted(connect) == 0 ? std::move(socket) : Fd();
}

SocketProbe::SocketProbe() : socket_(open_socket(SOCK_DGRAM)) {}

bool SocketProbe::is_bound_in(BorrowedFd directory, const std::string& name) const {
  // The kernel finds the socket before it sees that its type is another.
  const sockaddr_un address = address_of(fmt::format("{}/{}", proc_path(directory), name));
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EPROTOTYPE) {
    return true;
  }
  if (errno != ENOENT && errno != ECONNREFUSED) {
    fail_errno("look for the socket {}", quote(name));
  }
  return false;
}

ssize_t send_with_fds(BorrowedFd socket, std::string_view data, std::span<const BorrowedFd> fds) {
  static_assert(sizeof(BorrowedFd) == sizeof(int));
  iovec content{const_cast<char*>(data.data()), data.size()};
  msghdr header{.msg_iov = &content, .msg_iovlen = 1};
  std::vector<char> control(fds.empty() ? 0 : CMSG_SPACE(fds.size_bytes()));
  if (!fds.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return retry_interrupted([&] { return ::sendmsg(socket.get(), &header, MSG_NOSIGNAL); });
}

}  // namespace hutch
