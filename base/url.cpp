#include "base/url.hpp"

#include <arpa/inet.h>

#include <fmt/core.h>

#include "base/text.hpp"

namespace hutch {
namespace {

constexpr std::string_view scheme_separator = "://";

std::uint16_t default_port_of(const Url& url) {
  if (url.scheme.starts_with("socks")) {
    return 1080;
  }
  return url.uses_tls() ? 443 : 80;
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  const std::size_t scheme_end = text.find(scheme_separator);
  if (scheme_end == std::string_view::npos) {
    return std::nullopt;
  }
  Url url = parse_without_scheme(text.substr(scheme_end + scheme_separator.size()));
  url.scheme = to_lower(text.substr(0, scheme_end));
  return url;
}

Url Url::parse_without_scheme(std::string_view text) {
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  Url url{.path = std::string(text.substr(authority.size()))};
  // Users often leave an '@' in a password unescaped, so the last one counts.
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    url.userinfo = authority.substr(0, at);
    authority.remove_prefix(at + 1);
  }
  const HostAndPort server = split_host_and_port(authority);
  url.host = to_lower(server.host);
  url.port = server.port.value_or("");
  return url;
}

std::uint16_t Url::port_number() const {
  return port.empty() ? default_port_of(*this) : parse_integer<std::uint16_t>(port).value_or(0);
}

bool Url::has_ipv4_host() const {
  return host.find_first_not_of("0123456789.") == std::string::npos;
}

bool Url::is_loopback() const {
  // Like the resolver, inet_aton also reads short and octal forms, such as "127.1".
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (has_ipv4_host() && ::inet_aton(host.c_str(), &address) != 0 &&
          ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

std::string Url::host_and_port() const {
  return port.empty() ? host : host + ":" + port;
}

std::string Url::origin() const {
  const bool has_default_port = port_number() == default_port_of(*this);
  return printable(fmt::format("{}://{}", scheme, has_default_port ? host : host_and_port()));
}

std::string Url::text() const {
  return fmt::format("{}://{}{}{}", scheme, userinfo ? *userinfo + "@" : "", host_and_port(), path);
}

std::string Url::text_without_userinfo() const {
  return Url{scheme, std::nullopt, host, port, path}.text();
}

HostAndPort split_host_and_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']') ||
      (colon != text.find(':') && text[colon - 1] != ']')) {
    return {text};
  }
  return {text.substr(0, colon), text.substr(colon + 1)};
}

std::string_view without_brackets(std::string_view host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

std::string with_default_scheme(const std::string& proxy) {
  return proxy.empty() || Url::parse(proxy) ? proxy : "http://" + proxy;
}

std::string percent_encode(std::string_view text) {
  constexpr std::string_view unreserved =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
  std::string escaped;
  for (const char byte : text) {
    escaped += unreserved.find(byte) != std::string_view::npos
                   ? std::string(1, byte)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return escaped;
}

std::string percent_decode(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte = text.size() >= 3 && text[0] == '%'
                          ? parse_integer<std::uint8_t>(text.substr(1, 2), 16)
                          : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return plain;
}

}  // namespace hutch
