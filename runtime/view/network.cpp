#include "runtime/view/network.hpp"

#include <fmt/core.h>

#include "base/result.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::view {
namespace {

Json describe_address_ranges(const NetworkInfo& network) {
  Json ranges = Json::array();
  if (!network.subnet.empty()) {
    ranges.push_back({{"Subnet", network.subnet}, {"Gateway", network.gateway}});
    if (!network.ip_range.empty()) {
      ranges.back()["IPRange"] = network.ip_range;
    }
  }
  return ranges;
}

Json describe_members(const NetworkInfo& network) {
  Json members = Json::object();
  for (const NetworkEndpoint& member : network.members) {
    members[member.sandbox_id] = {
        {"Name", member.sandbox_name},
        {"EndpointID", member.endpoint_id},
        {"MacAddress", member.mac_address},
        {"IPv4Address",
         member.address.empty() ? "" : fmt::format("{}/{}", member.address, member.prefix_length)},
        {"IPv6Address", ""}};
  }
  return members;
}

}  // namespace

Json inspect(const NetworkInfo& network) {
  return {{"Name", network.name},
          {"Id", network.id},
          {"Created", network.created.empty() ? object_time({}) : network.created},
          {"Scope", "local"},
          {"Driver", network.driver},
          {"EnableIPv4", true},
          {"EnableIPv6", false},
          {"IPAM",
           {{"Driver", "default"},
            {"Options", network.built_in ? Json() : Json::object()},
            {"Config", describe_address_ranges(network)}}},
          {"Internal", network.internal},
          {"Attachable", false},
          {"Ingress", false},
          {"ConfigFrom", {{"Network", ""}}},
          {"ConfigOnly", false},
          {"Containers", describe_members(network)},
          {"Options", Json::object()},
          {"Labels", network.labels}};
}

Filters network_filters() {
  return Filters({"dangling", "driver", "id", "label", "name", "scope", "type"});
}

std::vector<NetworkInfo> list_networks(const NetworkStore& store, const Filters& filters) {
  filters.require_one_of("type", {"builtin", "custom"});
  const std::optional<bool> dangling = filters.boolean("dangling");
  std::vector<NetworkInfo> chosen;
  for (NetworkInfo& network : unwrap(store.list(dangling.has_value()))) {
    const bool is_dangling = !network.built_in && network.members.empty();
    if (filters.matches("name", network.name) && filters.matches("id", network.id) &&
        filters.has_labels(network.labels) && filters.equals("driver", network.driver) &&
        filters.equals("scope", "local") &&
        filters.equals("type", network.built_in ? "builtin" : "custom") &&
        dangling.value_or(is_dangling) == is_dangling) {
      network.members.clear();
      chosen.push_back(std::move(network));
    }
  }
  return chosen;
}

}  // namespace hutch::view
