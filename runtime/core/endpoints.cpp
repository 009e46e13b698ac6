#include "runtime/core/endpoints.hpp"

#include "images/digest.hpp"
#include "netns/address_plan.hpp"
#include "runtime/sandbox/plan/membership.hpp"

namespace hutch::sandbox {
namespace {

void add_endpoint_address(const std::string& address, int prefix_length, std::string gateway,
                          NetworkEndpoint& endpoint) {
  endpoint.endpoint_id = images::Digest::of(endpoint.network_id + endpoint.sandbox_id).hex();
  endpoint.address = address;
  endpoint.prefix_length = prefix_length;
  endpoint.gateway = std::move(gateway);
}

void add_member_address(const netns::Network& network, const std::string& address,
                        NetworkEndpoint& endpoint) {
  const int prefix = network.subnet.empty() ? 0 : netns::IpRange::parse(network.subnet).prefix;
  add_endpoint_address(address, prefix, network.gateway, endpoint);
  endpoint.mac_address = netns::format_hardware_address(netns::Ip::parse(address));
}

}  // namespace

std::string built_in_network_id(std::string_view name) {
  // A listing needs one for each sandbox.
  static const auto ids = [] {
    std::map<std::string_view, std::string> all;
    for (const char* one : {bridge_network, host_network, no_network}) {
      all[one] = images::Digest::of(fmt::format("network {}", one)).hex();
    }
    return all;
  }();
  return ids.at(name);
}

NetworkEndpoint endpoint_of(const netns::Network& network, const netns::Member& member) {
  NetworkEndpoint endpoint{.network = network.name,
                           .network_id = network.id,
                           .sandbox_id = member.sandbox_id,
                           .sandbox_name = member.sandbox_name,
                           .aliases = member.aliases,
                           .dns_names = member.names};
  add_member_address(network, member.address, endpoint);
  return endpoint;
}

std::vector<NetworkEndpoint> endpoints_of(const StoreDirectory& store, const Record& record,
                                          const State& state) {
  std::vector<NetworkEndpoint> endpoints;
  if (const std::string_view name = built_in_network_of(record.settings); !name.empty()) {
    endpoints.push_back({std::string(name), built_in_network_id(name), record.id, record.name});
    if (name == bridge_network && state.link) {
      add_endpoint_address(state.link->address, netns::veth_addresses.prefix,
                           netns::host_alias_address.text(), endpoints.back());
    }
  }
  for (const Attachment& attachment : record.settings.networking.attachments) {
    endpoints.push_back({.network = attachment.network,
                         .network_id = attachment.id,
                         .sandbox_id = record.id,
                         .sandbox_name = record.name,
                         .aliases = attachment.aliases,
                         .dns_names = member_names(record, attachment),
                         .requested_address = attachment.address});
    const auto address = state.addresses.find(attachment.id);
    if (const auto network = address != state.addresses.end()
                                 ? netns::Networks(store).try_read(attachment.id)
                                 : std::nullopt) {
      add_member_address(*network, address->second, endpoints.back());
    }
  }
  return endpoints;
}

}  // namespace hutch::sandbox
