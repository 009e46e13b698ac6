#pragma once

#include <netinet/in.h>

#include <cstdint>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "netns/ip.hpp"

namespace hutch::netns {

class SocketAddress {
 public:
  /// Makes an empty address for the kernel to fill.
  SocketAddress() = default;
  SocketAddress(const Ip& address, std::uint16_t port);
  explicit SocketAddress(const sockaddr& address);
  static SocketAddress of(BorrowedFd bound_socket);

  [[nodiscard]] int family() const { return storage_.any.sa_family; }
  [[nodiscard]] const sockaddr* get() const { return &storage_.any; }
  [[nodiscard]] sockaddr* get() { return &storage_.any; }
  [[nodiscard]] socklen_t size() const;

  [[nodiscard]] Ip ip() const;
  [[nodiscard]] std::uint16_t port() const;
  bool operator==(const SocketAddress& other) const {
    return port() == other.port() && ip() == other.ip();
  }

 private:
  union Storage {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  };
  Storage storage_{};
};

Ip loopback_of(int family);
bool is_loopback(const Ip& address);

/// The socket is non-blocking.
Fd open_socket(int family, int type = SOCK_STREAM, int protocol = 0);
/// A stream socket also listens. The error carries the errno.
Fd open_bound_socket(const SocketAddress& address, int type);

template <class T>
void set_option(BorrowedFd socket, int level, int option, const T& value) {
  check(::setsockopt(socket.get(), level, option, &value, sizeof value), "set up a socket");
}

/// Makes a relay's socket send each message at once, and notice a peer that has vanished. The
/// sockets that a listener accepts inherit this.
void set_relay_options(BorrowedFd socket);

/// For a socket whose peer is in this kernel, where pacing such as BBR's only costs time. It works
/// best before the socket connects, and the sockets that a listener accepts inherit it.
void avoid_pacing(BorrowedFd socket) noexcept;

/// Starts to connect. Once the socket is writable, `pending_error` has the result.
void begin_connecting(BorrowedFd socket, const SocketAddress& address);
int pending_error(BorrowedFd socket);
bool is_connected(BorrowedFd socket);

/// Resets the connection, since a plain close would look like the end of a complete reply. Wakes
/// any thread that waits on it.
void reset_connection(BorrowedFd socket) noexcept;

}  // namespace hutch::netns
