#include "netns/socket_address.hpp"

#include <arpa/inet.h>

#include "base/error.hpp"

namespace hutch::netns {

SocketAddress::SocketAddress(const std::string& address, std::uint16_t port) {
  if (in_addr v4{}; ::inet_pton(AF_INET, address.c_str(), &v4) == 1) {
    storage_.v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = v4};
  } else if (in6_addr v6{}; ::inet_pton(AF_INET6, address.c_str(), &v6) == 1) {
    storage_.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = v6};
  } else {
    fail(ErrorCode::invalid_argument, "{} is not an IP address", quote(address));
  }
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6;
}

std::uint16_t SocketAddress::port_of(BorrowedFd bound_socket) {
  Storage bound{};
  socklen_t size = sizeof bound;
  check(::getsockname(bound_socket.get(), &bound.any, &size), "read a socket's port");
  return ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
}

}  // namespace hutch::netns
