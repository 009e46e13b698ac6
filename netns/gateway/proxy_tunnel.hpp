#pragma once

#include <optional>
#include <string>

#include "netns/gateway/stream.hpp"
#include "netns/policy/host_rule.hpp"

// A build's tools ask the host's proxy for tunnels without knowing its password. These forward such
// a request with `login`, which is USER:PASSWORD or empty, and forward the answer. They return the
// tunnel's target if one was opened and it is known. The caller relays what follows.
namespace hutch::netns {

std::optional<Target> open_http_tunnel(Stream& client, Stream& proxy, const std::string& login);
/// SOCKS 5, as in RFC 1928 and RFC 1929.
std::optional<Target> open_socks_tunnel(Stream& client, Stream& proxy, const std::string& login);

}  // namespace hutch::netns
