#include "netns/address_plan.hpp"

namespace hutch::netns {

const std::vector<ReservedRange>& reserved_ranges() {
  static const std::vector<ReservedRange> ranges = {
      {veth_addresses, reserved::sandboxes},
      {IpRange::parse("127.0.0.0/8"), reserved::loopback},
      {IpRange::parse("::1"), reserved::loopback},
      // A connection to one of these two goes to the loopback.
      {IpRange::parse("0.0.0.0/8"), reserved::loopback},
      {IpRange::parse("::"), reserved::loopback},
      {IpRange::parse("169.254.0.0/16"), reserved::link_local},
      {IpRange::parse("fe80::/10"), reserved::link_local},
      {IpRange::parse("100.100.100.200"), reserved::metadata},  // Alibaba
      {IpRange::parse("168.63.129.16"), reserved::metadata},    // Azure
      {IpRange::parse("192.0.0.192"), reserved::metadata},      // Oracle
      {IpRange::parse("fd00:c1::a9fe:a9fe"), reserved::metadata},
      {IpRange::parse("fd00:ec2::/32"), reserved::metadata},  // Amazon
      {IpRange::parse("fd20:ce::254"), reserved::metadata},   // Google
      {IpRange::parse("224.0.0.0/4"), reserved::not_unicast},
      {IpRange::parse("255.255.255.255"), reserved::not_unicast},
      {IpRange::parse("ff00::/8"), reserved::not_unicast}};
  return ranges;
}

std::optional<std::string_view> find_reservation(const Ip& address) {
  // NAT64 would take a connection to the IPv4 address in the last four bytes.
  static const IpRange nat64 = IpRange::parse("64:ff9b::/96");
  const Ip real = nat64.contains(address) ? Ip::from_bytes(address.bytes().substr(12)) : address;
  for (const ReservedRange& reserved : reserved_ranges()) {
    if (reserved.range.contains(real)) {
      return reserved.rule;
    }
  }
  return std::nullopt;
}

}  // namespace hutch::netns
