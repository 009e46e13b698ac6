#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <span>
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

/// Returns the TCP ports on which something listens in the network namespace of a process. Leaves
/// out the sockets whose inodes are `hidden`.
std::set<std::uint16_t> list_listening_ports(pid_t pid, std::span<const ino_t> hidden);

/// Prepares a socket for talking to `address`. Throws unless that is one of its network namespace's
/// own, since a server can bind any address with IP_FREEBIND.
void bind_to_self(BorrowedFd socket, const Ip& address);

}  // namespace hutch::netns
