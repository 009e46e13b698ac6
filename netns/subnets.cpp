#include "netns/subnets.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "netns/address_plan.hpp"

namespace hutch::netns {
namespace {

constexpr int shortest_prefix = 8;
constexpr int longest_prefix = 30;

struct DefaultSubnets {
  IpRange first;
  std::uint32_t count;
};

/// The first two are Docker's, which run out after 30 networks.
constexpr std::array default_subnets = {DefaultSubnets{{{172, 18, 0, 0}, 16}, 14},
                                        DefaultSubnets{{{192, 168, 0, 0}, 20}, 16},
                                        DefaultSubnets{{{10, 224, 0, 0}, 22}, 1024}};

std::uint32_t address_count(const IpRange& range) {
  return std::uint32_t{1} << (32 - range.prefix);
}

/// The first address names the subnet, and the last is for broadcasts.
bool is_host_address(const IpRange& range, const Ip& address) {
  return range.contains(address) && address != range.first &&
         address != range.first.plus(address_count(range) - 1);
}

IpRange parse_member_range(std::string_view text) {
  const IpRange range = IpRange::parse(text);
  if (range.first.family() != AF_INET) {
    fail(ErrorCode::unsupported, "networks have only IPv4");
  }
  if (range.prefix < shortest_prefix || range.prefix > longest_prefix) {
    fail(ErrorCode::invalid_argument, "expected ADDRESS/BITS, with {} to {} bits", shortest_prefix,
         longest_prefix);
  }
  std::vector<ReservedRange> closed = reserved_ranges();
  for (const IpRange& own : {name_addresses, service_addresses, IpRange{unlinked_address}}) {
    closed.push_back({own, "Hutch's own addresses"});
  }
  for (const ReservedRange& other : closed) {
    if (range.overlaps(other.range)) {
      fail(ErrorCode::invalid_argument, "it overlaps {}, which is reserved ({})",
           other.range.text(), other.rule);
    }
  }
  return range;
}

}  // namespace

Subnet Subnet::parse(std::string_view range, std::string_view gateway, std::string_view pool) {
  const IpRange all =
      in_context("the subnet " + quote(range), [&] { return parse_member_range(range); });
  Subnet subnet{all, all.first.plus(1), all};
  if (!gateway.empty()) {
    subnet.gateway = Ip::parse(gateway);
  }
  if (!is_host_address(all, subnet.gateway)) {
    fail(ErrorCode::invalid_argument, "the gateway {} is no host's address in the subnet {}",
         quote(gateway), all.text());
  }
  if (!pool.empty()) {
    subnet.pool = in_context("the range " + quote(pool), [&] { return IpRange::parse(pool); });
  }
  if (!all.contains(subnet.pool.first) || subnet.pool.prefix < all.prefix) {
    fail(ErrorCode::invalid_argument, "the range {} is not within the subnet {}", quote(pool),
         all.text());
  }
  return subnet;
}

void Subnet::check_address(const Ip& address) const {
  if (!is_host_address(range, address)) {
    fail(ErrorCode::invalid_argument, "{} is no host's address in the subnet {}", address.text(),
         range.text());
  }
  if (address == gateway) {
    fail(ErrorCode::invalid_argument, "{} is set aside for the gateway", address.text());
  }
}

std::optional<Ip> Subnet::first_free(std::span<const Ip> taken) const {
  std::set<std::uint32_t> numbers = {gateway.number()};
  for (const Ip& address : taken) {
    numbers.insert(address.number());
  }
  for (std::uint32_t offset = 0; offset < address_count(pool); ++offset) {
    const Ip address = pool.first.plus(offset);
    if (is_host_address(range, address) && !numbers.contains(address.number())) {
      return address;
    }
  }
  return std::nullopt;
}

IpRange choose_subnet(std::span<const IpRange> taken) {
  for (const DefaultSubnets& series : default_subnets) {
    for (std::uint32_t index = 0; index < series.count; ++index) {
      const IpRange range{series.first.first.plus(index * address_count(series.first)),
                          series.first.prefix};
      if (std::ranges::none_of(taken, [&](const IpRange& one) { return range.overlaps(one); })) {
        return range;
      }
    }
  }
  fail(ErrorCode::conflict,
       "networks or the host's routes take up all the default subnets; give a --subnet, or run "
       "'hutch network prune'");
}

std::string member_hardware_address(const Ip& address) {
  return "\x02\x42" + address.bytes();
}

std::string format_hardware_address(const Ip& address) {
  std::string text;
  for (const char byte : member_hardware_address(address)) {
    text += fmt::format("{}{:02x}", text.empty() ? "" : ":", static_cast<std::uint8_t>(byte));
  }
  return text;
}

}  // namespace hutch::netns
