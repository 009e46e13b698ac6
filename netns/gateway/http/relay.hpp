#pragma once

#include <functional>
#include <optional>
#include <string>

#include "netns/gateway/http/replacer.hpp"
#include "netns/gateway/http/rewriting.hpp"
#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

struct RelayOptions {
  Site site;
  /// Set if the server is a proxy: its USER:PASSWORD, which may be empty.
  std::optional<std::string> proxy_credentials;
  /// It is called for each request, so that a new value is used at once.
  SecretSource secrets;
  /// Called before each request goes out.
  std::function<void()> on_request;
  /// Called in a catch block, before the client learns of the trouble. It must not throw.
  std::function<void()> on_failure;
};

/// Carries HTTP/1 requests and responses as they come, until either side closes. Each is parsed and
/// written anew, so the server reads the same requests as we did.
void relay(Stream& client, Stream& server, const RelayOptions& options);

/// Like `relay`, between a client and a server that both speak HTTP/2.
void relay_http2(Stream& client, Stream& server, const RelayOptions& options);

/// Passes on a server's frames (RFC 6455) until it closes, with `masks` applied to each message.
void pump_masked_frames(Stream& server, Stream& client, const Replacements& masks);

}  // namespace hutch::netns::http
