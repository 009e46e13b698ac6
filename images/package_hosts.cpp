#include "images/package_hosts.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/url_parts.hpp"

namespace hutch::images {
namespace {

bool is_host_name(std::string_view host) {
  constexpr std::size_t longest = 253;
  return host.size() <= longest &&
         std::ranges::all_of(split(host, '.'), [](std::string_view label) {
           return !label.empty() &&
                  label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == label.npos;
         });
}

}  // namespace

std::string list_package_hosts(std::string_view urls) {
  std::set<std::string> entries;
  for (const std::string_view line : split(urls, '\n')) {
    const UrlParts url = split_url(trim(line));
    const std::string host = to_lower(url.host);
    const int port = parse_integer<std::uint16_t>(url.effective_port()).value_or(0);
    const bool is_web = url.scheme.ends_with("http") || url.scheme.ends_with("https");
    if (is_web && port != 0 && is_host_name(host) && !url.is_loopback()) {
      // An address without a port would stand for all of its ports.
      const bool implied = (port == 80 || port == 443) && !url.has_numeric_host();
      entries.insert(implied ? host : fmt::format("{}:{}", host, port));
    }
  }
  return join(std::vector(entries.begin(), entries.end()), " ");
}

}  // namespace hutch::images
