#pragma once

#include <cstdint>
#include <functional>

#include "netns/ip.hpp"

// The connected sockets of this network namespace. These calls protect nothing, since they pass
// over the sockets beyond a limit.
namespace hutch::netns {

struct OpenConnection {
  bool is_tcp = true;
  std::uint16_t port = 0;
  Ip peer;
  /// Whether the peer has yet to acknowledge something.
  bool is_sending = false;
};

using ConnectionTest = std::function<bool(const OpenConnection&)>;

bool has_tcp_connection(const ConnectionTest& matches);

/// Aborts each TCP and UDP socket that `is_unwanted`. A TCP peer is sent a reset, and a program
/// that waits on the socket gets ECONNABORTED. Throws if the kernel lacks CONFIG_INET_DIAG_DESTROY.
void abort_connections(const ConnectionTest& is_unwanted);

}  // namespace hutch::netns
