#pragma once

#include <cstdint>

#include "netns/netlink.hpp"

namespace hutch::netns {

/// Drops all that arrives on an interface, except TCP from `guest` to `host` that opens no
/// connection. The filter belongs to the interface, so no reload of the host's firewall lifts it.
/// The addresses are in host byte order.
void admit_only_replies(const Netlink& netlink, int interface, std::uint32_t guest,
                        std::uint32_t host);

}  // namespace hutch::netns
