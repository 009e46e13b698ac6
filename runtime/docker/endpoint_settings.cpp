#include "runtime/docker/endpoint_settings.hpp"

namespace hutch::docker {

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

}  // namespace hutch::docker
