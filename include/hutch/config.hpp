#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// A string that can tell its field's default from the same text when the user has assigned it.
class StringWithDefault : public std::string {
 public:
  StringWithDefault() = default;
  template <class Text>
  requires std::constructible_from<std::string, Text> StringWithDefault(Text text)
      : std::string(std::move(text)) {}

  static StringWithDefault by_default(const std::string& text) {
    StringWithDefault result(text);
    result.default_ = text;
    return result;
  }
  [[nodiscard]] bool is_default() const { return default_ && *default_ == *this; }

 private:
  std::optional<std::string> default_;
};

/// An HTTP proxy that carries a sandbox's connections to some hosts.
struct ProxyConfig {
  std::string url{};                 ///< http://HOST:PORT or https://HOST:PORT
  std::vector<std::string> hosts{};  ///< As for `allowed_hosts`. Empty means all
  std::string ca{};                  ///< A PEM file: who may vouch for the proxy and those hosts
  std::string basic_auth{};          ///< VAULT/SECRET, which holds USER:PASSWORD
  std::string client_certificate{};  ///< VAULT/SECRET, which holds a certificate and key in PEM

  /// Calls `visit(name, member)` with a pointer to each field.
  static void for_each_field(const auto& visit) {
    visit("url", &ProxyConfig::url);
    visit("hosts", &ProxyConfig::hosts);
    visit("ca", &ProxyConfig::ca);
    visit("basic_auth", &ProxyConfig::basic_auth);
    visit("client_certificate", &ProxyConfig::client_certificate);
  }

  bool operator==(const ProxyConfig&) const = default;
};

/// What a sandbox is made from. Its fields are declared and described in hutch/settings.def.
struct SandboxConfig {
  /// "512m", "2G", "1.5GiB" or a number of bytes.
  using Size = std::optional<std::string>;
  /// "500ms", "90s", "10m", "2h" or a number of seconds.
  using Duration = std::optional<std::string>;
  using Variables = std::map<std::string, std::string>;
  using Labels = std::map<std::string, std::string>;
  using Packages = std::map<std::string, std::vector<std::string>>;

#define HUTCH_SETTING(type, name, initial, flag) type name = initial;
#include "hutch/settings.def"

  /// Calls `visit(name, member)` with a pointer to each field.
  static void for_each_field(const auto& visit) {
#define HUTCH_SETTING(type, name, initial, flag) visit(#name, &SandboxConfig::name);
#include "hutch/settings.def"
  }

  bool operator==(const SandboxConfig&) const = default;
};

/// Reads a YAML or JSON file whose keys are those fields. The others are as in `defaults`.
HUTCH_EXPORT Result<SandboxConfig> load_config(const std::filesystem::path& file,
                                               SandboxConfig defaults = {});

/// Returns `config` without the mounts, devices, memory stores, added capabilities, health check
/// and `entrypoint_args` that `additions` contradicts, so that the two can be joined.
HUTCH_EXPORT Result<SandboxConfig> without_conflicts(SandboxConfig config,
                                                     const SandboxConfig& additions);

}  // namespace hutch
