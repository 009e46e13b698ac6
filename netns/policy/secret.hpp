#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/vaults.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/policy/http_url.hpp"

namespace hutch::netns {

struct Secret {
  /// How the value goes to `urls`. Only a build has the kinds after the first.
  enum class Kind {
    bearer_token,
    /// USER:PASSWORD, for every path of that server.
    login,
    /// USER:PASSWORD for an HTTP or SOCKS proxy. It is empty if the proxy needs none.
    proxy_login,
    /// In place of the placeholder in a path, where conda keeps its tokens.
    path_token,
  };

  std::string name;
  std::string value;
  std::string placeholder;
  /// These get the value only inside TLS.
  HostRules hosts;
  /// These get it over plain HTTP too.
  HostRules http_hosts;
  bool in_headers = false;
  bool in_body = false;
  bool in_query = false;
  std::vector<HttpUrl> urls;
  Kind kind = Kind::bearer_token;

  /// Validates its arguments. An error never repeats the value.
  static Secret make(const std::string& name, const std::string& value, const SecretScope& scope);

  [[nodiscard]] SecretScope scope() const;
  [[nodiscard]] bool is_for_proxy() const {
    return hosts.empty() && http_hosts.empty() && urls.empty();
  }
  [[nodiscard]] bool replaces_placeholder_for(const HttpUrl& site) const;
  [[nodiscard]] bool has_url_at(const HttpUrl& site) const;
  /// Returns true if the gateway must inspect the requests to `target` for this secret.
  [[nodiscard]] bool concerns(const Target& target) const;
  [[nodiscard]] bool concerns_host(std::string_view host) const;
  bool operator==(const Secret&) const = default;
};

using Secrets = std::vector<Secret>;

std::string make_placeholder();
/// Returns true if a text is so unlike a word or a number that no response holds it by chance.
bool is_distinctive(std::string_view value);

/// These convert to and from the content of a vault's file.
std::string encode_vault(const Secrets& secrets);
Secrets decode_vault(std::string_view text);

}  // namespace hutch::netns
