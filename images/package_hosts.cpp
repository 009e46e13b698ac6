#include "images/package_hosts.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

bool is_numeric(std::string_view host) {
  return host.find_first_not_of("0123456789.") == std::string_view::npos;
}

bool is_host_name(std::string_view host) {
  constexpr std::size_t longest = 253;
  return host.size() <= longest &&
         std::ranges::all_of(split(host, '.'), [](std::string_view label) {
           return !label.empty() &&
                  label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == label.npos;
         });
}

}  // namespace

std::string_view UrlParts::effective_port() const {
  if (!port.empty()) {
    return port;
  }
  if (scheme.starts_with("socks")) {
    return "1080";
  }
  return scheme.ends_with("https") ? "443" : "80";
}

bool UrlParts::is_loopback() const {
  return to_lower(host) == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && is_numeric(host));
}

UrlParts split_url(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) {
    return {};
  }
  const std::string_view rest = url.substr(scheme_end + 3);
  std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  UrlParts parts{.scheme = url.substr(0, scheme_end), .path = rest.substr(authority.size())};
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    parts.credentials = authority.substr(0, at + 1);
    authority.remove_prefix(at + 1);
  }
  const std::size_t colon =
      authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  parts.host = authority.substr(0, colon);
  parts.port = colon == std::string_view::npos ? "" : authority.substr(colon + 1);
  return parts;
}

std::string list_package_hosts(std::string_view urls) {
  std::set<std::string> entries;
  for (const std::string_view line : split(urls, '\n')) {
    const UrlParts url = split_url(trim(line));
    const std::string host = to_lower(url.host);
    const int port = parse_integer<std::uint16_t>(url.effective_port()).value_or(0);
    const bool is_web = url.scheme.ends_with("http") || url.scheme.ends_with("https");
    if (is_web && port != 0 && is_host_name(host) && !url.is_loopback()) {
      // An address without a port would stand for all of its ports.
      const bool implied = (port == 80 || port == 443) && !is_numeric(host);
      entries.insert(implied ? host : fmt::format("{}:{}", host, port));
    }
  }
  return join(std::vector(entries.begin(), entries.end()), " ");
}

}  // namespace hutch::images
