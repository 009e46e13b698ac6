#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/vaults.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/policy/url.hpp"

namespace hutch::netns {

struct Secret {
  std::string name;
  std::string value;
  std::string placeholder;
  HostRules hosts;
  bool in_headers = false;
  bool in_body = false;
  std::vector<Url> urls;

  /// Checks all three. An error never repeats the value.
  static Secret make(const std::string& name, const std::string& value, const SecretScope& scope);

  [[nodiscard]] SecretScope scope() const;
  [[nodiscard]] bool is_for_proxy() const { return hosts.empty() && urls.empty(); }
  [[nodiscard]] bool replaces_placeholder_for(const Target& target) const;
  /// Whether the gateway must read the requests to it.
  [[nodiscard]] bool concerns(const Target& target) const;
  [[nodiscard]] bool concerns_host(std::string_view host) const;
  bool operator==(const Secret&) const = default;
};

using Secrets = std::vector<Secret>;

/// The content of a vault's file.
std::string encode_vault(const Secrets& secrets);
Secrets decode_vault(std::string_view text);

}  // namespace hutch::netns
