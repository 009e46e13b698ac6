#pragma once

#include <cstdint>
#include <functional>

#include "netns/ip.hpp"

namespace hutch::netns {

struct OpenConnection {
  bool is_tcp = true;
  std::uint16_t port = 0;
  Ip peer;
};

using ConnectionTest = std::function<bool(const OpenConnection&)>;

/// Aborts each connected TCP and UDP socket of this network namespace that `is_unwanted`. A
/// TCP peer is sent a reset, and a program that waits on the socket gets ECONNABORTED.
///
/// This protects nothing. It passes over the sockets beyond a limit, and throws if the kernel lacks
/// CONFIG_INET_DIAG_DESTROY.
void abort_connections(const ConnectionTest& is_unwanted);

}  // namespace hutch::netns
