#include "netns/gateway/name_service.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>

#include "netns/address_plan.hpp"
#include "netns/gateway/host_resolver.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

using dns::Outcome;

/// This many fit in a datagram, however long the name is.
constexpr std::size_t most_addresses = 12;

/// A member's address may pass to another sandbox at any time.
constexpr std::uint32_t member_seconds_to_live = 1;

std::string answer_member_address(Gateway& gateway, const dns::Query& query, const Ip& address) {
  const std::string host = gateway.supervisor.find_members({.address = address.text()}).host;
  if (host.empty() || query.type != dns::type_ptr) {
    return dns::make_reply(query, host.empty() ? Outcome::no_such_name : Outcome::found);
  }
  return dns::make_pointer_reply(query, host, member_seconds_to_live);
}

/// Returns `std::nullopt` unless the query is about the sandbox's shared networks.
std::optional<std::string> try_answer_for_members(Gateway& gateway, const Policy& policy,
                                                  const dns::Query& query) {
  if (policy.subnets.empty() || query.text.empty()) {
    return std::nullopt;
  }
  const auto reversed = dns::address_of_reverse_name(query.text);
  const auto holds_it = [&](const std::string& subnet) {
    return IpRange::parse(subnet).contains(*reversed);
  };
  if (reversed && std::ranges::any_of(policy.subnets, holds_it)) {
    return answer_member_address(gateway, query, *reversed);
  }
  const auto found = gateway.supervisor.find_members({.host = query.text}).addresses;
  if (found.empty()) {
    return std::nullopt;
  }
  // Each answer begins with another member, which spreads the clients that take the first.
  static std::atomic<std::size_t> turn = 0;
  std::vector<Ip> addresses;
  if (query.type == dns::type_a) {
    const std::size_t first = found.size() > 1 ? turn++ : 0;
    for (std::size_t index = 0; index < found.size(); ++index) {
      addresses.push_back(Ip::parse(found[(first + index) % found.size()]));
    }
  }
  return dns::make_reply(query, Outcome::found, addresses, member_seconds_to_live);
}

/// Returns the addresses that the sandbox can connect to directly.
std::vector<Ip> find_real_addresses(const Policy& policy, const std::string& name) {
  std::vector<Ip> addresses = look_up(name, policy.name_servers);
  std::erase_if(addresses, [](const Ip& address) {
    return address.family() != AF_INET || name_addresses.contains(address) ||
           service_addresses.contains(address) || find_reservation(address) == reserved::loopback;
  });
  addresses.resize(std::min(addresses.size(), most_addresses));
  return addresses;
}

/// An allowed host's common services may be looked up too, as a mongodb+srv:// client does.
std::optional<std::string> find_rule_for(const Policy& policy, const dns::Query& query) {
  auto rule = find_lookup_rule(policy, *query.name);
  const auto host =
      !rule && query.type == dns::type_srv ? dns::host_of_service_name(*query.name) : std::nullopt;
  return host ? find_lookup_rule(policy, *host) : rule;
}

/// Answers a query that asks for no address.
std::string pass_on_records(const Policy& policy, const dns::Query& query, bool hides_addresses) {
  std::string reply;
  try {
    reply = look_up_records(*query.name, query.type, policy.name_servers);
  } catch (const Error&) {
    // The name may be one that only the proxy knows.
    if (!policy.proxy || !policy.proxy->carries_host(*query.name)) {
      throw;
    }
  }
  if (reply.empty()) {
    return dns::make_reply(query, Outcome::found);
  }
  return dns::adopt_reply(query, hides_addresses ? dns::keep_only_answers(reply) : reply);
}

std::string answer_allowed(Gateway& gateway, const Policy& policy, const dns::Query& query,
                           const std::string& rule) {
  const std::string& name = *query.name;
  const auto report = [&] {
    gateway.supervisor.report({.protocol = "dns", .host = name, .allowed = true, .rule = rule});
  };
  const bool must_know_name = !policy.unrestricted ||
                              (policy.proxy && policy.proxy->carries_host(name)) ||
                              gateway.vaults.has_secret_for(policy, name);
  if (!must_know_name && policy.has_inner_name_server && policy.name_servers.empty()) {
    return dns::make_reply(query, Outcome::failed);
  }
  if (query.type != dns::type_a) {
    // The gateway reaches a host by IPv6 if need be, behind an address of the name table. An HTTPS
    // record would give the client the real addresses.
    if (query.type == dns::type_aaaa || (must_know_name && dns::may_hold_addresses(query.type))) {
      return dns::make_reply(query, Outcome::found);
    }
    report();
    return pass_on_records(policy, query, must_know_name);
  }
  std::vector<Ip> addresses =
      must_know_name ? std::vector<Ip>() : find_real_addresses(policy, name);
  if (addresses.empty()) {
    addresses = {gateway.names.address_for(name)};
  } else {
    // The connection that follows is logged by its address only.
    report();
  }
  return dns::make_reply(query, Outcome::found, addresses);
}

}  // namespace

std::string answer_query(Gateway& gateway, const dns::Query& query) {
  const auto policy = gateway.enforcer.policy();
  if (query.name == host_alias) {
    return dns::make_reply(query, Outcome::found,
                           {&host_alias_address, query.type == dns::type_a ? 1U : 0U});
  }
  if (auto reply = try_answer_for_members(gateway, *policy, query)) {
    return std::move(*reply);
  }
  // A client goes on to its next server only after a failure.
  const Outcome unknown = policy->has_inner_name_server ? Outcome::failed : Outcome::no_such_name;
  if (!query.name) {
    return dns::make_reply(query, unknown);
  }
  const auto rule = find_rule_for(*policy, query);
  if (!rule) {
    // Clients ask for both kinds of address at once.
    if (query.type != dns::type_aaaa) {
      gateway.supervisor.report(
          {.protocol = "dns", .host = *query.name, .rule = std::string(no_such_rule)});
    }
    return dns::make_reply(query, unknown);
  }
  try {
    return answer_allowed(gateway, *policy, query, *rule);
  } catch (const Error& error) {
    return dns::make_reply(query, error.code() == ErrorCode::not_found ? unknown : Outcome::failed);
  }
}

void answer_queries(Gateway& gateway, Stream& client) {
  for (std::string bytes = client.read(); !bytes.empty(); bytes = client.read()) {
    client.unread(bytes);
    const std::uint64_t size = WireReader(client.read_exactly(2)).number(2);
    const auto query = dns::parse_query(client.read_exactly(size));
    if (!query) {
      return;
    }
    const std::string reply = answer_query(gateway, *query);
    client.write(wire_number(reply.size(), 2) + reply);
  }
}

}  // namespace hutch::netns
