#pragma once

#include "base/json.hpp"
#include "netns/policy/policy.hpp"

// Sandboxes keep their policy too. This header is heavy: include it from codecs only.
namespace hutch {
HUTCH_JSON_FIELDS(NetworkEvent, time, protocol, host, port, allowed, rule, error)
HUTCH_JSON_FIELDS(NetworkChange, allow_hosts, revoke_hosts, allow_local_ports, revoke_local_ports)
}  // namespace hutch

namespace hutch::netns {

inline void to_json(Json& json, const HostRule& rule) {
  json = rule.text();
}
inline void from_json(const Json& json, HostRule& rule) {
  rule = HostRule::parse(json.get<std::string>());
}
inline void to_json(Json& json, const Url& url) {
  json = url.text();
}
inline void from_json(const Json& json, Url& url) {
  url = Url::parse(json.get<std::string>());
}

HUTCH_JSON_FIELDS(Proxy, url, hosts, authorities, basic_auth, client_certificate)
HUTCH_JSON_FIELDS(Policy, unrestricted, allowed_hosts, package_hosts, local_ports, proxy, vaults)

}  // namespace hutch::netns
