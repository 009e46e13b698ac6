#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace hutch::netns {

class SocketAddress {
 public:
  /// `address` is numeric, IPv4 or IPv6.
  SocketAddress(const std::string& address, std::uint16_t port);

  [[nodiscard]] int family() const { return storage_.any.sa_family; }
  [[nodiscard]] const sockaddr* get() const { return &storage_.any; }
  [[nodiscard]] socklen_t size() const;

  static std::uint16_t port_of(BorrowedFd bound_socket);

 private:
  union Storage {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  };
  Storage storage_{};
};

}  // namespace hutch::netns
