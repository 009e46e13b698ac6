#include "netns/forwarding.hpp"

#include <linux/netlink.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "netns/nftables.hpp"

namespace hutch::netns {

std::optional<std::string> find_obstacle_to_forwarding() {
  const auto read = [](const char* path) {
    return try_read_file(current_directory, path).value_or("");
  };
  if (trim(read("/proc/sys/net/ipv4/ip_forward")) != "1") {
    return "net.ipv4.ip_forward is off";
  }
  // No rule of ours can overrule another table's drop.
  const std::string legacy_tables = read("/proc/thread-self/net/ip_tables_names");
  if (std::ranges::count(split(legacy_tables, '\n'), "filter") > 0) {
    return "iptables-legacy may drop forwarded packets";
  }
  for (const nft::ForwardChain& chain : nft::list_forward_chains(Netlink(NETLINK_NETFILTER))) {
    // firewalld rejects them by a last rule.
    if (chain.drops_by_default || chain.table == "firewalld") {
      return fmt::format("the firewall's table {} drops forwarded packets", quote(chain.table));
    }
  }
  return std::nullopt;
}

}  // namespace hutch::netns
