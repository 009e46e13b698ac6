#include "runtime/docker/endpoint_settings.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/view/container.hpp"

namespace hutch::docker {
namespace {

bool answers_to(const Sandbox& target, std::string_view name) {
  const Json networks = view::inspect(target).at("NetworkSettings").at("Networks");
  return std::ranges::any_of(networks, [&](const Json& network) {
    const Json& names = network.at("DNSNames");
    return std::find(names.begin(), names.end(), Json(name)) != names.end();
  });
}

/// To each link that a file has, Compose adds SERVICE-N and PROJECT-SERVICE-N. For `run`, N is -1.
bool is_added_by_compose(const Sandbox& target, std::string_view name) {
  const auto& labels = target.labels();
  const auto project = labels.find("com.docker.compose.project");
  const auto service = labels.find("com.docker.compose.service");
  if (project == labels.end() || service == labels.end()) {
    return false;
  }
  const auto is_numbered = [&](const std::string& stem) {
    return name.starts_with(stem) && parse_integer<int>(name.substr(stem.size())).has_value();
  };
  return is_numbered(service->second + '-') ||
         is_numbered(fmt::format("{}-{}-", project->second, service->second));
}

}  // namespace

ConnectOptions read_endpoint(JsonObject& endpoint, std::set<std::string>& links) {
  JsonObject addresses = endpoint.object("IPAMConfig");
  ConnectOptions options{endpoint.texts("Aliases"), addresses.text("IPv4Address")};
  addresses.refuse_unread();
  for (std::string& link : endpoint.texts("Links")) {
    links.insert(std::move(link));
  }
  // These tell of a connection that exists. Clients send them back, and Docker passes over them.
  endpoint.ignore({"NetworkID", "EndpointID", "Gateway", "IPAddress", "IPPrefixLen", "IPv6Gateway",
                   "GlobalIPv6Address", "GlobalIPv6PrefixLen", "DNSNames"});
  endpoint.refuse_unread();
  return options;
}

void check_link(const Engine& engine, const std::string& link) {
  const Cut parts = cut(link, ':');
  const std::string container(parts.before.substr(parts.before.starts_with('/') ? 1 : 0));
  // What `inspect` gives under Docker, and clients send back, is /CONTAINER:/LINKER/NAME.
  std::string_view name = parts.after.value_or(container);
  name.remove_prefix(name.rfind('/') + 1);
  const std::optional<Sandbox> target = view::unless_removed(engine.sandboxes().find(container));
  if (!target) {
    fail(ErrorCode::invalid_argument, "Links has {}, which is no container", quote(container));
  }
  if (!is_added_by_compose(*target, name) && !answers_to(*target, name)) {
    fail(ErrorCode::invalid_argument,
         "Links cannot give {0} the further name '{1}'; give it that as an alias, with "
         "--network-alias or in Compose with 'networks: {{default: {{aliases: [{1}]}}}}'",
         quote(container), printable(name));
  }
}

}  // namespace hutch::docker
