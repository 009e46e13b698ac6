#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "netns/ip.hpp"

// Chooses and checks the addresses of shared networks.
namespace hutch::netns {

/// The addresses of one network.
struct Subnet {
  IpRange range;
  /// No member gets this address.
  Ip gateway;
  /// A member that asks for no address gets one of these.
  IpRange pool;

  /// The last two may be empty. Throws unless members could use the result.
  static Subnet parse(std::string_view range, std::string_view gateway, std::string_view pool);

  /// Throws unless a member may have this address.
  void check_address(const Ip& address) const;
  /// Returns the lowest address of the pool that is free, if there is one.
  [[nodiscard]] std::optional<Ip> first_free(std::span<const Ip> taken) const;
};

/// Returns the first of the default subnets that overlaps none of `taken`.
IpRange choose_subnet(std::span<const IpRange> taken);

/// A member's hardware address follows from its IP address. So the ARP caches of the others stay
/// right when the address passes to a new member.
std::string member_hardware_address(const Ip& address);
/// The same, as in "02:42:ac:12:00:02".
std::string format_hardware_address(const Ip& address);

}  // namespace hutch::netns
