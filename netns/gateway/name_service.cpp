#include "netns/gateway/name_service.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "netns/address_plan.hpp"
#include "netns/gateway/host_resolver.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

using dns::Outcome;

/// This many fit in a datagram, however long the name is.
constexpr std::size_t most_addresses = 12;

/// Returns the addresses that the sandbox can connect to directly.
std::vector<Ip> find_real_addresses(const std::string& name) {
  std::vector<Ip> addresses = look_up(name);
  std::erase_if(addresses, [](const Ip& address) {
    return address.family() != AF_INET || name_addresses.contains(address) ||
           service_addresses.contains(address) || find_reservation(address) == reserved::loopback;
  });
  addresses.resize(std::min(addresses.size(), most_addresses));
  return addresses;
}

std::string answer_allowed(Gateway& gateway, const Policy& policy, const dns::Query& query) {
  const std::string& name = *query.name;
  // The gateway reaches a host by IPv6 if need be, behind an address of the name table.
  if (query.type == dns::type_aaaa) {
    return dns::make_reply(query, Outcome::found);
  }
  const bool must_know_name = !policy.unrestricted ||
                              (policy.proxy && policy.proxy->carries_host(name)) ||
                              gateway.vaults.has_secret_for(policy, name);
  if (query.type != dns::type_a) {
    // An HTTPS record would give the client the real addresses.
    const std::string reply = must_know_name ? "" : look_up_records(name, query.type);
    return reply.empty() ? dns::make_reply(query, Outcome::found) : dns::adopt_reply(query, reply);
  }
  std::vector<Ip> addresses = must_know_name ? std::vector<Ip>() : find_real_addresses(name);
  if (addresses.empty()) {
    addresses = {gateway.names.address_for(name)};
  } else {
    // The connection that follows is logged by its address only.
    gateway.supervisor.report(
        {.protocol = "dns", .host = name, .allowed = true, .rule = "unrestricted"});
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
  if (!query.name) {
    return dns::make_reply(query, Outcome::no_such_name);
  }
  if (!may_look_up(*policy, *query.name)) {
    // Clients ask for both kinds of address at once.
    if (query.type != dns::type_aaaa) {
      gateway.supervisor.report(
          {.protocol = "dns", .host = *query.name, .rule = std::string(no_such_rule)});
    }
    return dns::make_reply(query, Outcome::no_such_name);
  }
  try {
    return answer_allowed(gateway, *policy, query);
  } catch (const Error& error) {
    return dns::make_reply(
        query, error.code() == ErrorCode::not_found ? Outcome::no_such_name : Outcome::failed);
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
