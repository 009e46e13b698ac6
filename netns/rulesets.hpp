#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "netns/kernel/nftables.hpp"
#include "netns/kernel/veth.hpp"

namespace hutch::netns {

/// How a sandbox's traffic finds the gateway. These rules are in the sandbox's own namespace, and
/// protect nothing: without them, that traffic goes nowhere.
struct Redirection {
  /// The sandbox's address on the interface of its default route. It decides the table's family.
  Ip address;
  int interface = 0;
  /// The gateway's ports on the sandbox's loopback.
  std::uint16_t tcp_port = 0;
  std::optional<std::uint16_t> dns_port;
  /// The group of the Acceptor's PacketLog.
  std::uint16_t syn_group = 0;
  /// The group of the PacketLog for refused packets.
  std::uint16_t log_group = 0;
};

/// The Acceptor's raw sockets have this mark, so their SYNs are not held back.
inline constexpr std::uint32_t accepted_mark = 0x68757463;

/// Sends all TCP and DNS to the gateway, and refuses the rest.
nft::Table redirect_everything(const Redirection& redirection);
/// Sends only the traffic for Hutch's own addresses to the gateway.
nft::Table redirect_own_services(const Redirection& redirection);
/// Gives what leaves by `interface` that interface's address, which is all that the host admits.
nft::Table masquerade_inside(int interface);
/// Lets every SYN through to the gateway's port, where it is refused if the gateway has ended.
void stop_holding_syns(const Netlink& netfilter, int family);

// The host's rules for one veth. They are removed when the connection that made them closes, and
// without them the host takes no packet from the veth.

/// Lets only the host's root connect to the sandbox's address.
std::vector<nft::Table> guard(const Link& link);
/// Like `guard`, but the host also forwards what the sandbox is allowed to send.
std::vector<nft::Table> guard_and_masquerade(const Link& link, std::uint16_t log_group);
/// Takes that permission back, also from the connections that are open, in both directions.
nft::Table refuse_forwarding(const Link& link, std::uint16_t log_group);

}  // namespace hutch::netns
