#pragma once

#include <functional>
#include <optional>
#include <string>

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

}  // namespace hutch::netns::http
