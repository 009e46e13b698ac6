#include "netns/rulesets.hpp"

#include <netinet/in.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter_ipv4.h>
#include <linux/rtnetlink.h>

#include "netns/address_plan.hpp"
#include "netns/kernel/packet_log.hpp"
#include "netns/kernel/sockets.hpp"
#include "netns/policy/policy.hpp"

namespace hutch::netns {
namespace {

using nft::Is;
using nft::Rule;
using Rules = std::vector<Rule>;

constexpr nft::Hook output_nat{"nat", NF_INET_LOCAL_OUT, NF_IP_PRI_NAT_DST};
constexpr nft::Hook output_filter{"filter", NF_INET_LOCAL_OUT, NF_IP_PRI_FILTER};
/// This comes before connection tracking, so a SYN that is held back leaves no trace there.
constexpr nft::Hook output_raw{"filter", NF_INET_LOCAL_OUT, NF_IP_PRI_RAW};
/// A chain of this type sees only the first packet of each connection.
constexpr nft::Hook departure{"nat", NF_INET_POST_ROUTING, NF_IP_PRI_NAT_SRC - 1};
constexpr const char* inner_table = "hutch";
constexpr const char* hold_chain = "hold_syns";
constexpr std::uint64_t most_logged_datagrams = 20;

/// Lets through what stays in the sandbox, or in networks that the sandbox made.
Rules exempt_own_traffic(const Redirection& redirection) {
  const int family = redirection.address.family();
  const IpRange loopback =
      family == AF_INET ? IpRange::parse("127.0.0.0/8") : IpRange{loopback_of(family)};
  return {Rule().leaves_by(redirection.interface, Is::unequal).accept(),
          Rule().to(loopback).accept(), Rule().to({redirection.address}).accept()};
}

/// Hands a SYN that `match` selects to the Acceptor, in place of sending it.
Rule hold_syn(Rule match, const Redirection& redirection) {
  return match.opens_connection()
      .marked(accepted_mark, Is::unequal)
      .log(redirection.syn_group, "syn")
      .drop();
}

Rules check_destination(std::uint16_t log_group) {
  constexpr std::uint32_t known =
      NF_CT_STATE_BIT(IP_CT_ESTABLISHED) | NF_CT_STATE_BIT(IP_CT_RELATED);
  // An invalid packet would leave without being masqueraded.
  Rules rules = {Rule().in_state(known).accept(), Rule().in_state(NF_CT_STATE_INVALID_BIT).drop()};
  const auto refuse = [&](Rule match, std::string_view rule) {
    rules.push_back(match.log(log_group, denial_note(rule)).go_to("refuse"));
  };
  for (const ReservedRange& reserved : reserved_ranges()) {
    if (reserved.range.first.family() == AF_INET) {
      refuse(Rule().to(reserved.range), reserved.rule);
    }
  }
  refuse(Rule().to_address_type(RTN_LOCAL), reserved::host);
  refuse(Rule().to_address_type(RTN_BROADCAST), reserved::not_unicast);
  return rules;
}

nft::Chain refusal_chain() {
  return {
      "refuse", std::nullopt, {Rule().protocol(IPPROTO_TCP).reject_with_reset(), Rule().reject()}};
}

/// `from_sandbox` filters what arrives on the veth, and `further` are more chains for the table.
std::vector<nft::Table> host_tables(const Link& link, const Rules& from_sandbox,
                                    const std::vector<nft::Chain>& further) {
  // This comes before any address is translated. So a reply is not yet addressed to the sandbox,
  // and a port that another engine publishes still counts as the host's.
  const nft::Hook arrival{"filter", NF_INET_PRE_ROUTING, NF_IP_PRI_MANGLE};
  Rules guard = from_sandbox;
  // Another sandbox is refused by its own rules, which also log that.
  guard.push_back(Rule()
                      .to({Ip::parse(link.address)})
                      .arrives_on_name_with_prefix(veth_prefix, Is::unequal)
                      .drop());
  const Rules only_root = {
      Rule().leaves_by(link.index, Is::equal).sent_by_user(0, Is::unequal).go_to("refuse")};
  std::vector<nft::Chain> chains = further;
  chains.insert(
      chains.end(),
      {refusal_chain(), {"only_root", output_filter, only_root}, {"guard", arrival, guard}});

  // The host ignores the sandbox's frames unless this rule claims them. Its table comes first, so
  // when the supervisor dies, the veth closes before the other table stops guarding it.
  const nft::Hook ingress{"filter", NF_NETDEV_INGRESS, 0};
  const Rules claim = {Rule().arrives_on(link.index).claim_frame()};
  const std::string name = fmt::format("hutch_{}", link.index);
  return {{NFPROTO_NETDEV, name, {{"claim", ingress, claim, link.interface}}, true},
          {AF_INET, name, chains, true}};
}

}  // namespace

nft::Table redirect_everything(const Redirection& redirection) {
  Rules hold = exempt_own_traffic(redirection);
  hold.push_back(hold_syn(Rule(), redirection));

  Rules redirect = exempt_own_traffic(redirection);
  redirect.push_back(Rule().protocol(IPPROTO_TCP).redirect(redirection.tcp_port));
  if (redirection.dns_port) {
    redirect.push_back(
        Rule().protocol(IPPROTO_UDP).to_port(dns_port).redirect(*redirection.dns_port));
  }

  // TCP that was not redirected is a reply to a client. A drop here fails the sender's call at
  // once.
  Rules refuse = exempt_own_traffic(redirection);
  refuse.push_back(Rule().protocol(IPPROTO_TCP).accept());
  // The kernel's own router solicitations are not worth logging.
  refuse.push_back(Rule().protocol(IPPROTO_ICMPV6).drop());
  refuse.push_back(Rule()
                       .at_most_per_second(most_logged_datagrams)
                       .log(redirection.log_group, denial_note("only TCP and DNS")));
  if (redirection.address.family() == AF_INET) {
    // ping takes a failed call for a lost packet, and would wait.
    refuse.push_back(Rule().protocol(IPPROTO_ICMP).reject());
  }
  refuse.push_back(Rule().drop());

  return {redirection.address.family(),
          inner_table,
          {{hold_chain, output_raw, hold},
           {"to_gateway", output_nat, redirect},
           {"refuse", output_filter, refuse}}};
}

nft::Table redirect_own_services(const Redirection& redirection) {
  const Rules hold = {hold_syn(Rule().to(service_addresses), redirection),
                      hold_syn(Rule().to(name_addresses), redirection)};
  const Rules rules = {
      Rule().to(service_addresses).protocol(IPPROTO_TCP).redirect(redirection.tcp_port),
      Rule().to(name_addresses).protocol(IPPROTO_TCP).redirect(redirection.tcp_port),
      Rule()
          .to({resolver_address})
          .protocol(IPPROTO_UDP)
          .to_port(dns_port)
          .redirect(redirection.dns_port.value())};
  return {
      AF_INET, inner_table, {{hold_chain, output_raw, hold}, {"to_gateway", output_nat, rules}}};
}

nft::Table masquerade_inside(int interface) {
  const Rules rules = {Rule().leaves_by(interface, Is::equal).masquerade()};
  return {AF_INET, fmt::format("{}_source", inner_table), {{"translate", departure, rules}}};
}

void stop_holding_syns(const Netlink& netfilter, int family) {
  nft::flush_chain(netfilter, family, inner_table, hold_chain);
}

std::vector<nft::Table> guard(const Link& link) {
  return host_tables(link, {}, {});
}

std::vector<nft::Table> guard_and_masquerade(const Link& link, std::uint16_t log_group) {
  const IpRange guest{Ip::parse(link.address)};
  const Rules translate = {
      Rule().from(guest).protocol(IPPROTO_TCP).clamp_segment_size(),
      Rule().from(guest).log(log_group, permission_note("unrestricted")).masquerade()};
  return host_tables(link, {Rule().arrives_on(link.index).go_to("outbound")},
                     {{"translate", departure, translate},
                      {"outbound", std::nullopt, check_destination(log_group)}});
}

nft::Table refuse_forwarding(const Link& link, std::uint16_t log_group) {
  const nft::Hook forward{"filter", NF_INET_FORWARD, NF_IP_PRI_MANGLE};
  const Rules rules = {
      Rule().arrives_on(link.index).log(log_group, denial_note(revoked_rule)).go_to("refuse"),
      Rule().leaves_by(link.index, Is::equal).go_to("refuse")};
  return {AF_INET,
          fmt::format("hutch_{}_closed", link.index),
          {refusal_chain(), {"closed", forward, rules}},
          true};
}

}  // namespace hutch::netns
