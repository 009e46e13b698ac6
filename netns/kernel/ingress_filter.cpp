#include "netns/kernel/ingress_filter.hpp"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <cstddef>
#include <vector>

#include "netns/subnets.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

constexpr std::uint32_t ip_header = ETH_HLEN;
constexpr std::uint32_t tcp_header = ip_header + sizeof(iphdr);
constexpr std::uint32_t ipv4_without_options = 0x45;

struct Test {
  /// BPF_B, BPF_H or BPF_W
  std::uint16_t width;
  std::uint32_t offset;
  std::uint32_t mask;
  std::uint32_t value;
  /// If this is set, the masked field must differ from the value.
  bool negated = false;
};

/// One kind of frame to admit.
struct Pattern {
  std::uint32_t least_size;
  std::vector<Test> tests;
};

/// A frame that does not match goes on to the code that is added next.
void add_pattern(const Pattern& pattern, std::vector<sock_filter>& code) {
  constexpr std::size_t test_length = 3;
  const std::size_t end = code.size() + 2 + pattern.tests.size() * test_length + 1;
  const auto to_next = [&] { return static_cast<std::uint8_t>(end - code.size() - 1); };
  const auto add = [&](sock_filter instruction) { code.push_back(instruction); };
  // A load past the end of a packet ends the program with 0, which here would mean "pass".
  add(BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0));
  add(BPF_JUMP(BPF_JMP | BPF_JGE, pattern.least_size, 0, to_next()));
  for (const Test& test : pattern.tests) {
    add(BPF_STMT(BPF_LD | BPF_ABS | test.width, test.offset));
    add(BPF_STMT(BPF_ALU | BPF_AND, test.mask));
    add(test.negated ? sock_filter BPF_JUMP(BPF_JMP | BPF_JEQ, test.value, to_next(), 0)
                     : sock_filter BPF_JUMP(BPF_JMP | BPF_JEQ, test.value, 0, to_next()));
  }
  add(BPF_STMT(BPF_RET, TC_ACT_OK));
}

std::vector<sock_filter> compile(const std::vector<Pattern>& patterns) {
  std::vector<sock_filter> code;
  for (const Pattern& pattern : patterns) {
    add_pattern(pattern, code);
  }
  code.push_back(BPF_STMT(BPF_RET, TC_ACT_SHOT));
  return code;
}

std::vector<Test> ipv4_from(const Ip& guest) {
  // The host would take a frame for its own end even after the firewall's rules have gone.
  return {{BPF_W, offsetof(ethhdr, h_dest), UINT32_MAX, guest_hardware_prefix},
          {BPF_H, offsetof(ethhdr, h_proto), UINT16_MAX, ETH_P_IP},
          // Options could route a packet to another address than the one that it shows.
          {BPF_B, ip_header, UINT8_MAX, ipv4_without_options},
          {BPF_W, ip_header + offsetof(iphdr, saddr), UINT32_MAX, guest.number()}};
}

void attach(const Netlink& netlink, int interface, const std::vector<sock_filter>& program) {
  constexpr int create = NLM_F_CREATE | NLM_F_EXCL;
  Request queue(RTM_NEWQDISC, create,
                tcmsg{.tcm_ifindex = interface,
                      .tcm_handle = TC_H_MAKE(TC_H_INGRESS, 0),
                      .tcm_parent = TC_H_INGRESS});
  queue.put_text(TCA_KIND, "ingress");
  netlink.send(queue, "add an ingress queue to the veth (the kernel needs sch_ingress)");

  constexpr std::uint32_t priority = 1 << 16;
  Request filter(RTM_NEWTFILTER, create,
                 tcmsg{.tcm_ifindex = interface,
                       .tcm_parent = TC_H_MAKE(TC_H_INGRESS, 0),
                       .tcm_info = priority | htons(ETH_P_ALL)});
  filter.put_text(TCA_KIND, "bpf");
  filter.nest(TCA_OPTIONS, [&] {
    filter.put(TCA_BPF_OPS_LEN, static_cast<std::uint16_t>(program.size()));
    filter.put_bytes(TCA_BPF_OPS, {reinterpret_cast<const char*>(program.data()),
                                   program.size() * sizeof(sock_filter)});
    filter.put(TCA_BPF_FLAGS, std::uint32_t{TCA_BPF_FLAG_ACT_DIRECT});
  });
  netlink.send(filter, "filter the veth (the kernel needs cls_bpf)");
}

}  // namespace

void admit_only_replies(const Netlink& netlink, int interface, const Ip& guest, const Ip& host) {
  std::vector<Test> tests = ipv4_from(guest);
  tests.insert(tests.end(),
               {{BPF_H, ip_header + offsetof(iphdr, frag_off), IP_MF | IP_OFFMASK, 0},
                {BPF_B, ip_header + offsetof(iphdr, protocol), UINT8_MAX, IPPROTO_TCP},
                {BPF_W, ip_header + offsetof(iphdr, daddr), UINT32_MAX, host.number()},
                {BPF_B, tcp_header + offsetof(tcphdr, th_flags), TH_SYN | TH_ACK, TH_SYN, true}});
  attach(netlink, interface, compile({{tcp_header + sizeof(tcphdr), tests}}));
}

void admit_only_own_address(const Netlink& netlink, int interface, const Ip& guest) {
  attach(netlink, interface, compile({{ip_header + sizeof(iphdr), ipv4_from(guest)}}));
}

void admit_only_member(const Netlink& netlink, int interface, const Ip& member,
                       const IpRange& subnet) {
  const std::uint64_t hardware = WireReader(member_hardware_address(member)).number(ETH_ALEN);
  const auto high = static_cast<std::uint32_t>(hardware >> 32);
  const auto low = static_cast<std::uint32_t>(hardware);
  const std::uint32_t mask = Ip::from_bytes(subnet.mask()).number();
  const auto frame_of = [&](std::uint32_t type, std::size_t size, std::vector<Test> tests) {
    tests.insert(tests.begin(), {{BPF_H, offsetof(ethhdr, h_proto), UINT16_MAX, type},
                                 {BPF_H, offsetof(ethhdr, h_source), UINT16_MAX, high},
                                 {BPF_W, offsetof(ethhdr, h_source) + 2, UINT32_MAX, low}});
    return Pattern{static_cast<std::uint32_t>(ETH_HLEN + size), std::move(tests)};
  };
  const Pattern ipv4 =
      frame_of(ETH_P_IP, sizeof(iphdr),
               {{BPF_B, ip_header, UINT8_MAX, ipv4_without_options},
                {BPF_W, ip_header + offsetof(iphdr, saddr), UINT32_MAX, member.number()},
                {BPF_W, ip_header + offsetof(iphdr, daddr), mask, subnet.first.number()}});
  // The two lengths say where the addresses are, so they are checked too.
  const Pattern arp =
      frame_of(ETH_P_ARP, sizeof(ether_arp),
               {{BPF_H, ETH_HLEN + offsetof(arphdr, ar_hln), UINT16_MAX, ETH_ALEN << 8 | 4},
                {BPF_H, ETH_HLEN + offsetof(ether_arp, arp_sha), UINT16_MAX, high},
                {BPF_W, ETH_HLEN + offsetof(ether_arp, arp_sha) + 2, UINT32_MAX, low},
                {BPF_W, ETH_HLEN + offsetof(ether_arp, arp_spa), UINT32_MAX, member.number()},
                {BPF_W, ETH_HLEN + offsetof(ether_arp, arp_tpa), mask, subnet.first.number()}});
  attach(netlink, interface, compile({ipv4, arp}));
}

}  // namespace hutch::netns
