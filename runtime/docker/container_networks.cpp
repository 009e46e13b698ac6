#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/endpoint_settings.hpp"

namespace hutch::docker {
namespace {

/// Hutch's syntax for ports and networks has no quoting, so a value must not hold its separators.
std::string without_separators(std::string text, std::string_view separators,
                               std::string_view field) {
  if (text.find_first_of(separators) != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is not valid in {}", quote(text), field);
  }
  return text;
}

void read_port_bindings(JsonObject& host, SandboxConfig& config) {
  constexpr std::string_view field = "HostConfig.PortBindings";
  const Json& ports = host.raw("PortBindings");
  JsonObject by_port = host.object("PortBindings");
  for (const auto& port : ports.items()) {
    const std::string guest = without_separators(port.key(), ":,=", field);
    std::vector<JsonObject> bindings = by_port.objects(port.key());
    if (bindings.empty()) {
      config.ports.push_back(guest);
    }
    for (JsonObject& binding : bindings) {
      const std::string address = without_separators(binding.text("HostIp"), ",=", field);
      const std::string number = without_separators(binding.text("HostPort"), ":,=", field);
      config.ports.push_back(
          address.empty() ? fmt::format("{}:{}", number, guest)
                          : fmt::format("[{}]:{}:{}", without_brackets(address), number, guest));
      binding.refuse_unread();
    }
  }
}

/// Returns what follows the network's name in an entry of `SandboxConfig::networks`.
std::string read_endpoint_options(JsonObject& endpoint, std::set<std::string>& links) {
  const ConnectOptions wanted = read_endpoint(endpoint, links);
  std::string options;
  for (const std::string& alias : wanted.aliases) {
    options += ",alias=" + without_separators(alias, ",", "Aliases");
  }
  if (!wanted.address.empty()) {
    options += ",ip=" + without_separators(wanted.address, ",", "IPv4Address");
  }
  return options;
}

bool is_default_network(const std::string& name) {
  return name.empty() || name == "default" || name == "bridge";
}

struct WantedNetwork {
  std::string name;
  std::string options;
};

/// Whether its members find each other by name.
bool has_names(const WantedNetwork& network) {
  const std::string& name = network.name;
  return name != "bridge" && name != "host" && name != "none" && !name.starts_with("container:");
}

/// The network of "NetworkMode" comes first.
std::vector<WantedNetwork> read_wanted_networks(JsonObject& top, const std::string& mode,
                                                const StoreLookups& lookups,
                                                std::set<std::string>& links) {
  // A request may name one network by its name in one place, and by its id in the other.
  const auto name_of = [&](const std::string& network) {
    if (is_default_network(network)) {
      return std::string("bridge");
    }
    return network.starts_with("container:") ? network : lookups.network_name(network);
  };
  std::vector<WantedNetwork> wanted;
  JsonObject networking = top.object("NetworkingConfig");
  std::map<std::string, JsonObject> endpoints = networking.object_map("EndpointsConfig");
  networking.refuse_unread();
  if (endpoints.empty() || (!mode.empty() && mode != "default")) {
    wanted.push_back({name_of(mode)});
  }
  for (auto& [network, endpoint] : endpoints) {
    WantedNetwork one{name_of(network), read_endpoint_options(endpoint, links)};
    if (!wanted.empty() && wanted.front().name == one.name) {
      wanted.front().options += one.options;
    } else {
      wanted.push_back(std::move(one));
    }
  }
  return wanted;
}

}  // namespace

void read_networks(JsonObject& top, JsonObject& host, bool is_limited, const StoreLookups& lookups,
                   NewContainer& container) {
  SandboxConfig& config = container.config;
  std::vector<WantedNetwork> wanted =
      read_wanted_networks(top, host.text("NetworkMode"), lookups, container.links);
  if (top.flag("NetworkDisabled")) {
    wanted = {{"none"}};
  }
  for (std::string& link : host.texts("Links")) {
    container.links.insert(std::move(link));
  }
  if (!container.links.empty() && !std::ranges::any_of(wanted, has_names)) {
    host.refuse("Links", "put both containers on a network of your own, where names need no link");
  }
  const std::string first = wanted.front().name;
  if (is_limited && (first == "host" || first.starts_with("container:"))) {
    fail(ErrorCode::invalid_argument, "an allow-list cannot be enforced on the network {}",
         quote(first));
  }
  // An allow-list takes the place of the default network's egress.
  if (is_limited && first != "none") {
    const auto bridge = std::ranges::find(wanted, "bridge", &WantedNetwork::name);
    (bridge != wanted.end() ? *bridge : wanted.emplace_back()).name = "limited";
  }
  for (const auto& [name, options] : wanted) {
    config.networks.push_back(options.empty() ? name : fmt::format("name={}{}", name, options));
  }
  config.dns = host.texts("Dns");
  config.dns_search = host.texts("DnsSearch");
  config.dns_options = host.texts("DnsOptions");
  config.extra_hosts = host.texts("ExtraHosts");

  for (const auto& port : top.object_map("ExposedPorts")) {
    config.exposed_ports.push_back(port.first);
  }
  read_port_bindings(host, config);
  config.publish_all = host.flag("PublishAllPorts");
  if (first == "host" && (config.publish_all || !config.ports.empty())) {
    config.ports.clear();
    config.publish_all = false;
    container.warnings.emplace_back("on the host's network, ports need no publishing and get none");
  }
}

}  // namespace hutch::docker
