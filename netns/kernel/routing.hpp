#pragma once

#include <mutex>
#include <vector>

#include "netns/ip.hpp"
#include "netns/kernel/netlink.hpp"

namespace hutch::netns {

void bring_up(const Netlink& netlink, int interface);
void add_address(const Netlink& netlink, int interface, const Ip& address, int prefix);
/// Sends all that has no other route straight out of `interface`, which must use no ARP.
void set_default_route(const Netlink& netlink, int interface, const Ip& source);
/// Keeps every packet that has this firewall mark in the namespace, whatever its destination.
void deliver_marked_locally(const Netlink& netlink, int family, std::uint32_t mark);
/// Adds a permanent neighbour entry, which maps `address` to a hardware address.
void add_neighbour(const Netlink& netlink, int interface, const Ip& address,
                   std::string_view hardware_address);

/// Returns the interface by which a packet for `address` would leave.
int interface_towards(const Netlink& netlink, const Ip& address);
/// Returns the IPv4 ranges that this namespace has routes for. Routes as wide as a VPN's two halves
/// of the default route are left out.
std::vector<IpRange> routed_ranges();

/// Knows the addresses of the namespace that it was made in. It is thread-safe.
class OwnAddresses {
 public:
  /// Returns true if a connection to `address` would stay on this host. It asks the kernel each
  /// time.
  bool contain(const Ip& address);

 private:
  std::mutex mutex_;
  Netlink netlink_;
};

}  // namespace hutch::netns
