#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "netns/ip.hpp"

namespace hutch::netns {

/// Returns the address at which a server has bound a port, or the loopback if it has bound all.
/// `process` is a directory of /proc, and chooses the network namespace. `protocol` is "tcp" or
/// "udp".
std::optional<Ip> find_bound_address(const std::string& process, std::string_view protocol,
                                     std::uint16_t port);

/// Opens a socket for talking to `address`. Throws unless that is one of this network namespace's
/// own, since a server can bind any address with IP_FREEBIND.
Fd open_socket_to_self(const Ip& address, int type);

}  // namespace hutch::netns
