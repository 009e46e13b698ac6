#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "netns/ip.hpp"

// Hutch's own addresses are from ranges that are set aside for tests, and routed nowhere. Only
// those of the veths exist outside a sandbox.
namespace hutch::netns {

/// Each of these stands for a name that a sandbox has looked up. SSRF filters refuse every range in
/// IANA's special-purpose registry, so this is the test range of the amateur radio network.
inline constexpr IpRange name_addresses{{44, 128, 0, 0}, 16};
/// This range holds the next two addresses.
inline constexpr IpRange service_addresses{{198, 19, 0, 0}, 30};
inline constexpr Ip resolver_address{198, 19, 0, 1};
inline constexpr Ip host_alias_address{198, 19, 0, 2};
/// Every sandbox that has no veth gets these addresses.
inline constexpr Ip unlinked_address{198, 19, 0, 10};
inline constexpr std::string_view unlinked_v6_address = "2001:2::10";
inline constexpr IpRange veth_addresses{{198, 19, 128, 0}, 17};

inline constexpr std::string_view host_alias = "host.hutch.internal";
inline constexpr std::uint16_t dns_port = 53;

/// The names of the rules that no policy can override.
namespace reserved {
inline constexpr std::string_view loopback = "loopback";
inline constexpr std::string_view host = "the host's own address";
inline constexpr std::string_view sandboxes = "other sandboxes";
inline constexpr std::string_view link_local = "link-local";
inline constexpr std::string_view metadata = "cloud metadata";
inline constexpr std::string_view not_unicast = "not unicast";
}  // namespace reserved

struct ReservedRange {
  IpRange range;
  std::string_view rule;
};

/// Returns what no sandbox may reach. Both the gateway and the kernel's rules use this list.
const std::vector<ReservedRange>& reserved_ranges();
/// Returns the name of the rule that reserves `address`, if one does.
std::optional<std::string_view> find_reservation(const Ip& address);

}  // namespace hutch::netns
