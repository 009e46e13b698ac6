#pragma once

#include <functional>

#include "netns/ip.hpp"

namespace hutch::netns {

/// Aborts each connected TCP and UDP socket of this network namespace whose peer `is_unwanted`. A
/// TCP peer is sent a reset, and a program that waits on the socket gets ECONNABORTED.
///
/// This protects nothing. It passes over the sockets beyond a limit, and throws if the kernel lacks
/// CONFIG_INET_DIAG_DESTROY.
void abort_connections(const std::function<bool(const Ip& peer)>& is_unwanted);

}  // namespace hutch::netns
