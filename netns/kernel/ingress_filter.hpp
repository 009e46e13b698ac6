#pragma once

#include "netns/ip.hpp"
#include "netns/kernel/netlink.hpp"

// These filter what arrives from a sandbox. They belong to the interface, so reloading the host's
// firewall does not remove them.
namespace hutch::netns {

/// The first four bytes of the hardware address of a veth's end. The next two filters drop a frame
/// that is addressed to any but a sandbox's end.
inline constexpr std::uint32_t guest_hardware_prefix = 0x02680000;
inline constexpr std::uint32_t host_hardware_prefix = 0x02680001;

/// Drops all but TCP from `guest` to `host` that opens no connection.
void admit_only_replies(const Netlink& netlink, int interface, const Ip& guest, const Ip& host);

/// Drops all but IPv4 from `guest`.
void admit_only_own_address(const Netlink& netlink, int interface, const Ip& guest);

/// Drops all but IPv4 and ARP that bear the member's own addresses and are for its subnet. So a
/// member can neither pose as another, nor have one forward its packets.
void admit_only_member(const Netlink& netlink, int interface, const Ip& member,
                       const IpRange& subnet);

}  // namespace hutch::netns
