#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hutch {

/// A URL, split as in RFC 3986: SCHEME://[USERINFO@]HOST[:PORT][PATH]. Parsing decodes nothing and
/// checks no part, so each caller decides which schemes, hosts and paths it accepts.
struct Url {
  /// The scheme and the host are in lower case.
  std::string scheme;
  /// USER[:PASSWORD]
  std::optional<std::string> userinfo;
  /// An IPv6 address keeps its brackets.
  std::string host;
  /// Empty if the URL names none.
  std::string port;
  /// All that follows the port, including the query and the fragment.
  std::string path;

  /// Returns `std::nullopt` if `text` has no "://".
  static std::optional<Url> parse(std::string_view text);
  static Url parse_without_scheme(std::string_view text);

  [[nodiscard]] bool is_http() const { return scheme == "http" || scheme == "https"; }
  /// These two also accept the schemes of package managers, such as cargo's "sparse+https".
  [[nodiscard]] bool uses_http() const { return scheme.ends_with("http") || uses_tls(); }
  [[nodiscard]] bool uses_tls() const { return scheme.ends_with("https"); }

  /// Returns the port, or else the scheme's default. Returns 0 if the port is not valid.
  [[nodiscard]] std::uint16_t port_number() const;
  [[nodiscard]] bool has_ipv4_host() const;
  [[nodiscard]] bool is_loopback() const;

  [[nodiscard]] std::string host_and_port() const;
  /// Returns the scheme, the host and any port but the default, escaped for a terminal. Show only
  /// this part, since the rest may hold a password or a signature.
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string text_without_userinfo() const;
  bool operator==(const Url&) const = default;
};

struct HostAndPort {
  std::string_view host;
  std::optional<std::string_view> port;
};
/// Splits HOST[:PORT]. An IPv6 address keeps its brackets, and without brackets it has no port.
HostAndPort split_host_and_port(std::string_view text);
std::string_view without_brackets(std::string_view host);

/// Adds "http://" to the address of a proxy that has no scheme, as curl does.
std::string with_default_scheme(const std::string& proxy);

/// Escapes every byte but the unreserved characters of RFC 3986.
std::string percent_encode(std::string_view text);
/// A percent sign that begins no escape stays as it is.
std::string percent_decode(std::string_view text);

}  // namespace hutch
