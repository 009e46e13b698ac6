#pragma once

#include "base/json.hpp"
#include "netns/policy/policy.hpp"

// Sandboxes keep their policy too. This header is heavy: include it from codecs only.
namespace hutch {
HUTCH_JSON_OBJECT(NetworkEvent, key("time", self.time), key("protocol", self.protocol),
                  key("host", self.host), key("port", self.port), key("allowed", self.allowed),
                  key("rule", self.rule), key("error", self.error))
HUTCH_JSON_OBJECT(NetworkChange, key("allow_hosts", self.allow_hosts),
                  key("revoke_hosts", self.revoke_hosts),
                  key("allow_local_ports", self.allow_local_ports),
                  key("revoke_local_ports", self.revoke_local_ports), key("mode", self.mode),
                  key("allow_package_managers", self.allow_package_managers))
}  // namespace hutch

namespace hutch::netns {

inline void to_json(Json& json, const HostRule& rule) {
  json = rule.text();
}
inline void from_json(const Json& json, HostRule& rule) {
  rule = HostRule::parse(json.get<std::string>());
}
inline void to_json(Json& json, const HttpUrl& url) {
  json = url.text();
}
inline void from_json(const Json& json, HttpUrl& url) {
  url = HttpUrl::parse(json.get<std::string>());
}

HUTCH_JSON_OBJECT(Proxy, key("url", self.url), key("hosts", self.hosts),
                  key("authorities", self.authorities), key("basic_auth", self.basic_auth),
                  key("client_certificate", self.client_certificate))
HUTCH_JSON_OBJECT(Policy, key("unrestricted", self.unrestricted),
                  key("allowed_hosts", self.allowed_hosts),
                  key("package_hosts", self.package_hosts), key("local_ports", self.local_ports),
                  key("proxy", self.proxy), key("vaults", self.vaults),
                  key("subnets", self.subnets), key("name_servers", self.name_servers),
                  key("has_inner_name_server", self.has_inner_name_server))

}  // namespace hutch::netns
