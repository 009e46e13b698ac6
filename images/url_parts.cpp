#include "images/url_parts.hpp"

#include "base/text.hpp"

namespace hutch::images {

std::string_view UrlParts::effective_port() const {
  if (!port.empty()) {
    return port;
  }
  if (scheme.starts_with("socks")) {
    return "1080";
  }
  return scheme.ends_with("https") ? "443" : "80";
}

bool UrlParts::has_numeric_host() const {
  return host.find_first_not_of("0123456789.") == std::string_view::npos;
}

bool UrlParts::is_loopback() const {
  return to_lower(host) == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && has_numeric_host());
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

}  // namespace hutch::images
