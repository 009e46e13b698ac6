#include <algorithm>
#include <array>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/endpoint_settings.hpp"
#include "runtime/docker/json_object.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/network.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::docker {
namespace {

/// Docker answers 403 where a network's state or kind forbids a request.
template <class T>
T unwrap_or_forbid(Result<T> result) {
  if (!result && result.error().code() == ErrorCode::conflict) {
    throw StatusError(403, result.error().message());
  }
  return unwrap(std::move(result));
}

[[noreturn]] void fail_no_such_network(const std::string& name) {
  fail(ErrorCode::not_found, "network {} not found", printable(name));
}

/// By name, or by any unique prefix of an id. The result has no members.
std::optional<NetworkInfo> try_resolve_network(const NetworkStore& store, const std::string& name) {
  std::vector<NetworkInfo> all = unwrap(store.list(false));
  if (const auto named = std::ranges::find(all, name, &NetworkInfo::name); named != all.end()) {
    return std::move(*named);
  }
  std::erase_if(all, [&](const NetworkInfo& one) { return !one.id.starts_with(name); });
  if (all.size() > 1) {
    fail(ErrorCode::invalid_argument, "network {} is ambiguous: {} ids start with it",
         printable(name), all.size());
  }
  return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
}

std::string network_id_of(const NetworkStore& store, const std::string& name) {
  const std::optional<NetworkInfo> network = try_resolve_network(store, name);
  if (!network) {
    fail_no_such_network(name);
  }
  return network->id;
}

Json network_object_for_clients(NetworkInfo network) {
  // Testcontainers, if it finds itself in a container, connects to published ports at this address.
  if (network.name == "bridge") {
    network.gateway = "127.0.0.1";
  }
  return view::inspect(network);
}

void send_network_list(Call& call) {
  Json networks = Json::array();
  for (NetworkInfo& network :
       view::list_networks(call.engine.networks(), call.request.filters(view::network_filters()))) {
    networks.push_back(network_object_for_clients(std::move(network)));
  }
  call.response.send_json(200, networks);
}

void send_network(Call& call) {
  if (const std::string scope = call.request.text("scope"); !scope.empty() && scope != "local") {
    fail_no_such_network(call.name);
  }
  const NetworkStore store = call.engine.networks();
  call.response.send_json(
      200, network_object_for_clients(unwrap(store.find(network_id_of(store, call.name)))));
}

void read_address_ranges(JsonObject ipam, NetworkOptions& options) {
  ipam.require_one_of("Driver", {"default"}, "it can only be 'default'");
  std::vector<JsonObject> ranges = ipam.objects("Config");
  if (ranges.size() > 1) {
    ipam.refuse("Config", "a network has one IPv4 subnet");
  }
  for (JsonObject& range : ranges) {
    options.subnet = range.text("Subnet");
    options.gateway = range.text("Gateway");
    options.ip_range = range.text("IPRange");
    range.refuse_unread();
  }
  ipam.refuse_unread();
}

NetworkOptions read_network_options(JsonObject& fields) {
  NetworkOptions options{.internal = fields.flag("Internal"), .labels = fields.text_map("Labels")};
  fields.require_one_of("Driver", {"bridge"}, "it can only be 'bridge'");
  fields.require_one_of("Scope", {"local"}, "it can only be 'local'");
  if (fields.raw("EnableIPv4") == false) {
    fields.refuse("EnableIPv4", "a network has only IPv4, so that cannot be turned off");
  }
  if (const auto given = fields.text_map("Options"); !given.empty()) {
    fields.refuse("Options", fmt::format("the bridge is not on the host, and has no option {}",
                                         quote(given.begin()->first)));
  }
  read_address_ranges(fields.object("IPAM"), options);
  // Every network can be attached to, and no two have the same name.
  fields.ignore({"Attachable", "CheckDuplicate"});
  fields.refuse_unread();
  return options;
}

void create_network(Call& call) {
  const Json body = call.request.json();
  JsonObject fields(body);
  const std::string name = fields.text("Name");
  const NetworkOptions options = read_network_options(fields);
  const NetworkStore store = call.engine.networks();
  call.engine.note_labels(options.labels);
  Result<NetworkInfo> created = store.create(name, options);
  if (!created && created.error().code() == ErrorCode::conflict) {
    if (const Result<NetworkInfo> other = store.find(name); other && !other->built_in) {
      fail(ErrorCode::conflict, "network with name {} already exists", name);
    }
  }
  call.response.send_json(201, {{"Id", unwrap_or_forbid(std::move(created)).id}, {"Warning", ""}});
}

void remove_network(Call& call) {
  const NetworkStore store = call.engine.networks();
  unwrap_or_forbid(store.remove(network_id_of(store, call.name)));
  call.response.send(204);
}

void connect_network(Call& call) {
  const Json body = call.request.json();
  JsonObject fields(body);
  const std::string container = fields.text("Container");
  JsonObject endpoint = fields.object("EndpointConfig");
  std::set<std::string> links;
  const ConnectOptions options = read_endpoint(endpoint, links);
  fields.refuse_unread();
  for (const std::string& link : links) {
    check_link(call.engine, link);
  }
  const NetworkStore store = call.engine.networks();
  const std::string id = call.engine.find_container(container).container_id();
  unwrap_or_forbid(store.connect(network_id_of(store, call.name), id, options));
  call.response.send(200);
}

void disconnect_network(Call& call) {
  const Json body = call.request.json();
  JsonObject fields(body);
  const Sandbox sandbox = call.engine.find_container(fields.text("Container"));
  // No endpoint outlives its sandbox, so none needs force.
  fields.ignore({"Force"});
  fields.refuse_unread();
  const NetworkStore store = call.engine.networks();
  const std::optional<NetworkInfo> network = try_resolve_network(store, call.name);
  // A stopped sandbox may still name a network that has been removed.
  const Result<void> left =
      store.disconnect(network ? network->name : call.name, sandbox.container_id());
  if (!left && left.error().code() == ErrorCode::not_found) {
    if (!network) {
      fail_no_such_network(call.name);
    }
    throw StatusError(500, fmt::format("container {} is not connected to network {}",
                                       sandbox.container_id(), network->name));
  }
  unwrap_or_forbid(left);
  call.response.send(200);
}

void prune_networks(Call& call) {
  const view::Filters filters = call.request.filters(view::Filters({"label", "label!", "until"}));
  const auto names = unwrap(call.engine.networks().prune(filters.for_prune()));
  call.response.send_json(200, {{"NetworksDeleted", view::null_if_empty(names)}});
}

}  // namespace

Routes network_routes() {
  static constexpr std::array routes = {
      Route{"GET", "/networks", send_network_list},
      Route{"GET", "/networks/", send_network_list},
      Route{"GET", "/networks/{}", send_network},
      Route{"POST", "/networks/create", create_network},
      Route{"POST", "/networks/prune", prune_networks},
      Route{"POST", "/networks/{}/connect", connect_network},
      Route{"POST", "/networks/{}/disconnect", disconnect_network},
      Route{"DELETE", "/networks/{}", remove_network}};
  return routes;
}

}  // namespace hutch::docker
