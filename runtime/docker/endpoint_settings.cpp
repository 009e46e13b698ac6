#include "runtime/docker/endpoint_settings.hpp"

namespace hutch::docker {

ConnectOptions read_endpoint(JsonObject& endpoint) {
  JsonObject addresses = endpoint.object("IPAMConfig");
  ConnectOptions options{endpoint.texts("Aliases"), addresses.text("IPv4Address")};
  addresses.refuse_unread();
  if (!endpoint.texts("Links").empty()) {
    endpoint.refuse("Links", "give the other container an alias");
  }
  // These tell of a connection that exists. Clients send them back, and Docker passes over them.
  endpoint.ignore({"NetworkID", "EndpointID", "Gateway", "IPAddress", "IPPrefixLen", "IPv6Gateway",
                   "GlobalIPv6Address", "GlobalIPv6PrefixLen", "DNSNames"});
  endpoint.refuse_unread();
  return options;
}

}  // namespace hutch::docker
