#include "netns/kernel/forwarding.hpp"

#include <netinet/in.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include <algorithm>
#include <cstddef>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "netns/kernel/netlink.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

struct ForwardChain {
  std::uint8_t family = 0;
  std::string table;
  std::string name;
  bool drops_by_policy = false;
};

/// Each attribute of `path` is nested in the one before it. The result is empty if one is missing.
std::string_view payload_at(std::string_view attributes, std::initializer_list<int> path) {
  for (const int type : path) {
    attributes = find_attribute(attributes, type).value_or("");
  }
  return attributes;
}

std::string text_at(std::string_view attributes, std::initializer_list<int> path) {
  return std::string(cut(payload_at(attributes, path), '\0').before);
}

bool is_number(std::string_view payload, std::uint32_t number) {
  return payload == wire_number(number, sizeof number);
}

Request dump_request(int message, std::uint8_t family) {
  return {NFNL_SUBSYS_NFTABLES << 8 | message, NLM_F_DUMP, nfgenmsg{.nfgen_family = family}};
}

std::vector<ForwardChain> list_forward_chains(const Netlink& netfilter) {
  std::vector<ForwardChain> chains;
  const auto read_chain = [&](std::string_view message) {
    const auto family = static_cast<std::uint8_t>(message.at(offsetof(nfgenmsg, nfgen_family)));
    const std::string_view chain = message.substr(sizeof(nfgenmsg));
    if ((family == NFPROTO_IPV4 || family == NFPROTO_INET) &&
        is_number(payload_at(chain, {NFTA_CHAIN_HOOK, NFTA_HOOK_HOOKNUM}), NF_INET_FORWARD)) {
      chains.push_back({family, text_at(chain, {NFTA_CHAIN_TABLE}),
                        text_at(chain, {NFTA_CHAIN_NAME}),
                        is_number(payload_at(chain, {NFTA_CHAIN_POLICY}), NF_DROP)});
    }
  };
  netfilter.send(dump_request(NFT_MSG_GETCHAIN, AF_UNSPEC), "read the host's firewall", read_chain);
  return chains;
}

bool refuses_everything(std::string_view rule) {
  for (const std::string_view step : list_attributes(payload_at(rule, {NFTA_RULE_EXPRESSIONS}))) {
    const std::string kind = text_at(step, {NFTA_EXPR_NAME});
    const std::string_view data = payload_at(step, {NFTA_EXPR_DATA});
    if (kind == "immediate") {
      return is_number(
          payload_at(data, {NFTA_IMMEDIATE_DATA, NFTA_DATA_VERDICT, NFTA_VERDICT_CODE}), NF_DROP);
    }
    if (kind != "counter" && kind != "log") {
      return kind == "reject" ||
             (kind == "target" && text_at(data, {NFTA_TARGET_NAME}) == "REJECT");
    }
  }
  return false;
}

bool has_rule_that_refuses_everything(const Netlink& netfilter, const ForwardChain& chain) {
  Request request = dump_request(NFT_MSG_GETRULE, chain.family);
  request.put_text(NFTA_RULE_TABLE, chain.table);
  request.put_text(NFTA_RULE_CHAIN, chain.name);
  bool found = false;
  netfilter.send(request, "read the host's firewall", [&](std::string_view message) {
    found |= refuses_everything(message.substr(sizeof(nfgenmsg)));
  });
  return found;
}

}  // namespace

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
  const Netlink netfilter(NETLINK_NETFILTER);
  for (const ForwardChain& chain : list_forward_chains(netfilter)) {
    if (chain.drops_by_policy || has_rule_that_refuses_everything(netfilter, chain)) {
      return fmt::format("the firewall's table {} drops forwarded packets", quote(chain.table));
    }
  }
  return std::nullopt;
}

}  // namespace hutch::netns
