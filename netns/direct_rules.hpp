#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "netns/nftables.hpp"
#include "netns/veth.hpp"

namespace hutch::netns {

/// A TCP port at one IPv4 address of the host, whose packets the kernel passes to a sandbox.
struct DirectPort {
  Ip address;
  std::uint16_t host = 0;
  std::uint16_t guest = 0;
  /// If it is not, new connections go to the host's listener, and those that are open carry on.
  bool is_accepting = true;
};

/// What the rules tell their log.
namespace direct_note {
/// A connection has begun or ended. This comes only a few times a second.
inline constexpr std::string_view used = "used";
/// The sandbox refused a connection. The client is not told, and sends its SYN again.
inline constexpr std::string_view refused = "refused";
/// A SYN got no answer, so the one that the client sent again went to the host's listener.
inline constexpr std::string_view unanswered = "unanswered";
}  // namespace direct_note

/// Returns the host's rules for one sandbox's direct ports.
///
/// To the host's firewall, their connections are those of a local server. A client's packet is
/// taken only after the whole input hook has accepted it, and a reply leaves by the output hook.
/// Neither is forwarded: each is copied, with one end rewritten, and the original is dropped.
nft::Table direct_table(const Link& link, std::span<const DirectPort> ports,
                        std::uint16_t log_group);

}  // namespace hutch::netns
