#pragma once

#include <functional>
#include <optional>
#include <string>

#include "netns/gateway/http/message.hpp"
#include "netns/gateway/http/replacer.hpp"
#include "netns/policy/secret.hpp"

// What is done to the head of a request before it is sent on.
namespace hutch::netns::http {

/// Where a connection leads. The path is not used.
using Site = HttpUrl;

/// The secrets that concern a site.
struct SiteSecrets {
  Secrets current;
  /// Maps each value that they have had to its placeholder.
  Replacements masks;
  /// The site has a secret now, or had one that it may still echo.
  bool must_inspect = false;

  /// If the site is a build's proxy, returns its USER:PASSWORD, which may be empty.
  [[nodiscard]] std::optional<std::string> proxy_login_for(const Site& site) const;
};
using SecretSource = std::function<SiteSecrets(const Target&)>;

/// What must be known of a request to mask its response.
struct Masking {
  Replacements masks{};
  std::vector<std::string> accepted_codings{};
  std::string path{};
};

/// What remains to be done for a request, once its head has been rewritten.
struct Rewrites {
  Replacements in_body;
  Masking masking;
};

/// Puts the secrets in, and leaves the request with one Host. Throws `Denial` if it asks for
/// another site.
Rewrites rewrite_request(const Site& site, const SecretSource& secrets, Head& request);

/// Removes any Upgrade that is not for a WebSocket. Returns true if one remains.
bool keep_only_websocket_upgrade(Head& request);
/// Removes the encodings that could hide a secret from us, which for a range is all of them.
void keep_only_readable_encodings(Head& request);

/// Does nothing if `login` is empty, or the request has credentials for the proxy.
void add_proxy_login(const std::string& login, Head& request, Replacements& masks);

/// Masks the value in each form in which it is sent, unless a response could hold it by chance.
void add_masks(const Secret& secret, Replacements& masks);

}  // namespace hutch::netns::http
