#pragma once

#include <string>

#include "netns/namespace.hpp"
#include "netns/netlink.hpp"

namespace hutch::netns {

inline constexpr const char* guest_interface = "eth0";
/// The name of each veth's end on the host starts with this.
inline constexpr std::string_view veth_prefix = "hutch";

struct Link {
  /// The host's end.
  std::string interface;
  int index = 0;
  /// The sandbox's IPv4 address.
  std::string address;
};

enum class Admits {
  /// The host can open connections across the veth. The sandbox cannot.
  replies,
  /// The sandbox can send anything from its own address, so a firewall is needed too.
  own_address,
};

/// Joins a sandbox to the host by a veth pair with a /31 of its own, which goes when the sandbox's
/// namespace does. The sandbox's end is left down.
Link connect_to_host(const Namespace& sandbox, Admits admits);
void disconnect_from_host(const Link& link);

/// Gives the namespace an eth0 that leads nowhere. Without one, browsers say that they are offline.
void create_unconnected_eth0(const Netlink& guest);

}  // namespace hutch::netns
