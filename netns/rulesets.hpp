#pragma once

#include <cstdint>
#include <optional>

#include "netns/nftables.hpp"
#include "netns/veth.hpp"

namespace hutch::netns {

/// How a sandbox's traffic finds the gateway. These rules are in the sandbox's own namespace, and
/// protect nothing: without them, that traffic goes nowhere.
struct Redirection {
  /// The sandbox's, on the interface of its default route. It decides the table's family.
  Ip address;
  int interface = 0;
  /// The gateway's, on the sandbox's loopback.
  std::uint16_t tcp_port = 0;
  std::optional<std::uint16_t> dns_port;
  std::optional<std::uint16_t> log_group;
};

/// Sends all TCP and DNS to the gateway, and refuses the rest.
nft::Table redirect_everything(const Redirection& redirection);
/// Sends only what is for Hutch's own addresses there.
nft::Table redirect_own_services(const Redirection& redirection);

/// The host's rules for one sandbox whose traffic it forwards.
nft::Table guard_and_masquerade(const Link& link, std::uint16_t log_group);

}  // namespace hutch::netns
