#include "netns/kernel/routing.hpp"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <cstddef>

#include "base/error.hpp"

namespace hutch::netns {
namespace {

constexpr int create = NLM_F_CREATE | NLM_F_EXCL;

std::uint8_t family_of(const Ip& address) {
  return static_cast<std::uint8_t>(address.family());
}

void find_route(const Netlink& netlink, const Ip& address, const Netlink::Reader& reader) {
  Request request(RTM_GETROUTE, 0,
                  rtmsg{.rtm_family = family_of(address),
                        .rtm_dst_len = static_cast<std::uint8_t>(address.bits())});
  request.put_bytes(RTA_DST, address.bytes());
  netlink.send(request, fmt::format("reach {}", address.text()), reader);
}

}  // namespace

void bring_up(const Netlink& netlink, int interface) {
  netlink.send({RTM_NEWLINK, 0,
                ifinfomsg{.ifi_index = interface, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}},
               "bring an interface up");
}

void add_address(const Netlink& netlink, int interface, const Ip& address, int prefix) {
  Request request(RTM_NEWADDR, create,
                  ifaddrmsg{.ifa_family = family_of(address),
                            .ifa_prefixlen = static_cast<std::uint8_t>(prefix),
                            .ifa_flags = IFA_F_NODAD,
                            .ifa_index = static_cast<std::uint32_t>(interface)});
  request.put_bytes(IFA_LOCAL, address.bytes());
  netlink.send(request, "give an interface an address");
}

void set_default_route(const Netlink& netlink, int interface, const Ip& source) {
  Request request(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
                  rtmsg{.rtm_family = family_of(source),
                        .rtm_table = RT_TABLE_MAIN,
                        .rtm_protocol = RTPROT_BOOT,
                        .rtm_scope = RT_SCOPE_LINK,
                        .rtm_type = RTN_UNICAST});
  request.put(RTA_OIF, interface);
  request.put_bytes(RTA_PREFSRC, source.bytes());
  netlink.send(request, "add the default route");
}

void deliver_marked_locally(const Netlink& netlink, int family, std::uint32_t mark) {
  // The mark also numbers the table.
  const auto version = static_cast<std::uint8_t>(family);
  Request route(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
                rtmsg{.rtm_family = version,
                      .rtm_protocol = RTPROT_BOOT,
                      .rtm_scope = RT_SCOPE_HOST,
                      .rtm_type = RTN_LOCAL});
  route.put(RTA_TABLE, mark);
  route.put(RTA_OIF, netlink.index_of("lo"));
  netlink.send(route, "add a local route");

  Request rule(RTM_NEWRULE, NLM_F_CREATE, fib_rule_hdr{.family = version, .action = FR_ACT_TO_TBL});
  rule.put(FRA_FWMARK, mark);
  rule.put(FRA_TABLE, mark);
  netlink.send(rule, "add a routing rule");
}

void add_neighbour(const Netlink& netlink, int interface, const Ip& address,
                   std::string_view hardware_address) {
  Request request(
      RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
      ndmsg{
          .ndm_family = family_of(address), .ndm_ifindex = interface, .ndm_state = NUD_PERMANENT});
  request.put_bytes(NDA_DST, address.bytes());
  request.put_bytes(NDA_LLADDR, hardware_address);
  netlink.send(request, "add a neighbour");
}

int interface_towards(const Netlink& netlink, const Ip& address) {
  int interface = 0;
  find_route(netlink, address, [&](std::string_view route) {
    const auto found = find_attribute(route.substr(sizeof(rtmsg)), RTA_OIF).value_or("");
    found.copy(reinterpret_cast<char*>(&interface), sizeof interface);
  });
  return interface;
}

bool OwnAddresses::contain(const Ip& address) {
  const std::lock_guard lock(mutex_);
  // Unlike a list of addresses, the route knows of whole ranges that are delivered here.
  bool is_own = true;
  find_route(netlink_, address, [&](std::string_view route) {
    is_own = route.at(offsetof(rtmsg, rtm_type)) != RTN_UNICAST;
  });
  return is_own;
}

std::vector<IpRange> routed_ranges() {
  constexpr int widest = 8;
  std::vector<IpRange> ranges;
  const auto read_route = [&](std::string_view route) {
    const int prefix = static_cast<std::uint8_t>(route.at(offsetof(rtmsg, rtm_dst_len)));
    if (const auto first = find_attribute(route.substr(sizeof(rtmsg)), RTA_DST);
        first && prefix >= widest) {
      ranges.push_back({Ip::from_bytes(*first), prefix});
    }
  };
  Netlink().send({RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = AF_INET}}, "read the host's routes",
                 read_route);
  return ranges;
}

}  // namespace hutch::netns
