#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "netns/ip.hpp"
#include "netns/kernel/netlink.hpp"

// As much of nftables as Hutch needs. Debian has no library for it that links statically.
namespace hutch::netns::nft {

enum class Is { equal, unequal };

/// Its tests and actions run in the order of the calls that added them.
class Rule {
 public:
  Rule& arrives_on(int interface);
  Rule& arrives_on_name_with_prefix(std::string_view prefix, Is is);
  Rule& leaves_by(int interface, Is is);
  Rule& from(const IpRange& range);
  Rule& to(const IpRange& range);
  /// Takes an RTN_ value, which is looked up in the routes when the packet arrives.
  Rule& to_address_type(std::uint32_t type);
  Rule& protocol(std::uint8_t number);
  /// Call `protocol` first.
  Rule& to_port(std::uint16_t port);
  /// Matches a SYN without an ACK.
  Rule& opens_connection();
  Rule& marked(std::uint32_t mark, Is is);
  /// Never matches a packet that the kernel sends on its own, such as a reset.
  Rule& sent_by_user(std::uint32_t uid, Is is);
  /// Matches any of these NF_CT_STATE_ bits.
  Rule& in_state(std::uint32_t bits);
  Rule& at_most_per_second(std::uint64_t packets);

  /// Hands the packet's headers and `note` to the PacketLog of this group.
  Rule& log(std::uint16_t group, const std::string& note);
  /// Keeps the peer's segments within the MTU of the route.
  Rule& clamp_segment_size();
  /// Makes the host accept a frame although it is addressed to another interface.
  Rule& claim_frame();

  Rule& accept();
  Rule& drop();
  Rule& go_to(const std::string& chain);
  Rule& reject_with_reset();
  Rule& reject();
  Rule& redirect(std::uint16_t loopback_port);
  Rule& masquerade();

  void write_expressions(Request& request) const;

 private:
  struct Expression {
    const char* name;
    std::function<void(Request&)> write;
  };

  Rule& add(const char* name, std::function<void(Request&)> write);
  Rule& load_value(const std::string& bytes);
  Rule& load_meta(std::uint32_t key);
  Rule& load_payload(std::uint32_t header, std::size_t offset, std::size_t size);
  Rule& mask(const std::string& bits);
  Rule& compare(const std::string& value, Is is = Is::equal);
  Rule& address_in(std::size_t offset, const IpRange& range);
  Rule& verdict(int code, const std::string& chain = "");

  std::vector<Expression> expressions_;
};

struct Hook {
  /// "filter" or "nat"
  const char* type;
  /// An NF_INET_ or NF_NETDEV_ value.
  std::uint32_t number;
  int priority;
};

struct Chain {
  std::string name;
  std::optional<Hook> hook;
  std::vector<Rule> rules;
  /// The interface that a netdev hook is on.
  std::string interface {};
};

struct Table {
  /// AF_INET, AF_INET6 or NFPROTO_NETDEV
  int family;
  std::string name;
  std::vector<Chain> chains;
  /// An owned table ends with the connection that made it, and no other can change or flush it.
  bool owned = false;
};

/// Creates all the tables or none. `netfilter` is a NETLINK_NETFILTER connection. When it closes,
/// the kernel deactivates the tables that it owns, in this order.
void create(const Netlink& netfilter, const std::vector<Table>& tables);
/// Creates the table, and in the same step removes any that has its name.
void replace(const Netlink& netfilter, const Table& table);
void remove(const Netlink& netfilter, const Table& table);
void flush_chain(const Netlink& netfilter, int family, const std::string& table,
                 const std::string& chain);

}  // namespace hutch::netns::nft
