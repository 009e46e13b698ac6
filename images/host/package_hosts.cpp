#include "images/host/package_hosts.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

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
    const Url url = Url::parse(trim(line)).value_or(Url());
    const int port = url.port_number();
    if (url.uses_http() && port != 0 && is_host_name(url.host) && !url.is_loopback()) {
      // An address without a port would stand for all of its ports.
      const bool implied = (port == 80 || port == 443) && !url.has_ipv4_host();
      entries.insert(implied ? url.host : fmt::format("{}:{}", url.host, port));
    }
  }
  return join(std::vector(entries.begin(), entries.end()), " ");
}

}  // namespace hutch::images
