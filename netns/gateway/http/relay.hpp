#pragma once

#include <functional>
#include <optional>
#include <string>

#include "netns/gateway/http/rewriting.hpp"
#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// The secrets that concern a site.
struct SiteSecrets {
  Secrets current;
  /// From each value that they have had to its placeholder.
  Replacements masks;
};

struct RelayOptions {
  Site site;
  /// Set if the server is a proxy: its USER:PASSWORD, which may be empty.
  std::optional<std::string> proxy_credentials;
  /// For what the server says before any request.
  Replacements first_masks;
  /// Asked for each request, so that a new value is used at once.
  std::function<SiteSecrets()> secrets;
  /// Called before each request goes out.
  std::function<void()> on_request;
  /// Called in a catch block, before the client learns of the trouble. It must not throw.
  std::function<void()> on_failure;
};

/// Carries requests and responses as they come, until either side closes. Each is parsed and
/// written anew, so the server reads the same requests as we did.
void relay(Stream& client, Stream& server, const RelayOptions& options);

}  // namespace hutch::netns::http
