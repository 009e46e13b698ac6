#pragma once

#include <string>

#include "netns/kernel/namespace.hpp"
#include "netns/kernel/netlink.hpp"

namespace hutch::netns {

/// A sandbox's interface for outbound traffic. On a shared network it has the second name, since
/// programs expect their peers to reach them at the address of eth0.
inline constexpr const char* guest_interface = "eth0";
inline constexpr const char* member_uplink_interface = "uplink";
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

struct VethEnd {
  std::string name;
  /// If it is empty, the kernel picks one.
  std::string hardware_address{};
  /// If it is empty, the end is in the connection's namespace.
  BorrowedFd network{};
  bool uses_arp = true;
};

/// Both ends are left down.
void create_veth(const Netlink& netlink, const VethEnd& outer, const VethEnd& inner);

/// Joins a sandbox to the host by a veth pair with a /31 of its own, which goes when the sandbox's
/// namespace does. The sandbox's end is left down.
Link connect_to_host(const Namespace& sandbox, Admits admits,
                     const std::string& inner_name = guest_interface);
void disconnect_from_host(const Link& link);

/// Gives the namespace an interface that leads nowhere. Without one, browsers say that they are
/// offline.
void create_unconnected_interface(const Netlink& guest, const std::string& name);

}  // namespace hutch::netns
