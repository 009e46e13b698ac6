#include "netns/kernel/sockets.hpp"

#include <netinet/tcp.h>

#include <cstring>

#include "netns/wire.hpp"

namespace hutch::netns {

SocketAddress::SocketAddress(const Ip& address, std::uint16_t port) {
  const std::string bytes = address.bytes();
  if (address.family() == AF_INET) {
    storage_.v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&storage_.v4.sin_addr, bytes.data(), bytes.size());
  } else {
    storage_.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&storage_.v6.sin6_addr, bytes.data(), bytes.size());
  }
}

SocketAddress::SocketAddress(const sockaddr& address) {
  storage_.any.sa_family = address.sa_family;
  std::memcpy(&storage_, &address, size());
}

SocketAddress SocketAddress::of(BorrowedFd bound_socket) {
  SocketAddress address;
  socklen_t size = address.size();
  check(::getsockname(bound_socket.get(), address.get(), &size), "read a socket's address");
  return address;
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6;
}

Ip SocketAddress::ip() const {
  return Ip::from_bytes(family() == AF_INET ? bytes_of(storage_.v4.sin_addr)
                                            : bytes_of(storage_.v6.sin6_addr));
}

std::uint16_t SocketAddress::port() const {
  return ntohs(family() == AF_INET ? storage_.v4.sin_port : storage_.v6.sin6_port);
}

Ip loopback_of(int family) {
  static const Ip v6 = Ip::parse("::1");
  return family == AF_INET ? Ip(127, 0, 0, 1) : v6;
}

bool is_loopback(const Ip& address) {
  return IpRange{{127, 0, 0, 0}, 8}.contains(address) || address == loopback_of(AF_INET6);
}

Fd open_socket(int family, int type, int protocol) {
  return Fd(
      check(::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol), "open a socket"));
}

Fd open_bound_socket(const SocketAddress& address, int type) {
  Fd socket = open_socket(address.family(), type);
  // For UDP this would let two sandboxes share a port.
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, type == SOCK_STREAM ? 1 : 0);
  if (address.family() == AF_INET6) {
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  }
  check(::bind(socket.get(), address.get(), address.size()), "bind a socket");
  if (type == SOCK_STREAM) {
    check(::listen(socket.get(), SOMAXCONN), "listen on a socket");
  }
  return socket;
}

void set_relay_options(BorrowedFd socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void avoid_pacing(BorrowedFd socket) noexcept {
  // Every kernel has this algorithm, and by default lets every user choose it.
  constexpr std::string_view algorithm = "reno";
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, algorithm.data(), algorithm.size());
}

void begin_connecting(BorrowedFd socket, const SocketAddress& address) {
  if (::connect(socket.get(), address.get(), address.size()) < 0 && errno != EINPROGRESS) {
    fail_errno("connect");
  }
}

int pending_error(BorrowedFd socket) {
  int error_number = 0;
  socklen_t size = sizeof error_number;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error_number, &size) < 0 ? errno
                                                                                    : error_number;
}

bool is_connected(BorrowedFd socket) {
  SocketAddress peer;
  socklen_t size = peer.size();
  return ::getpeername(socket.get(), peer.get(), &size) == 0;
}

void reset_connection(BorrowedFd socket) noexcept {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  (void)::connect(socket.get(), &nowhere, sizeof nowhere);
  ::shutdown(socket.get(), SHUT_RDWR);
}

}  // namespace hutch::netns
