#include "base/no_proxy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/url.hpp"

namespace hutch {
namespace {

struct Address {
  std::array<unsigned char, sizeof(in6_addr)> bytes{};
  unsigned bits = 0;
};

std::optional<Address> parse_address(std::string_view text) {
  text = without_brackets(text);
  const bool is_v6 = text.find(':') != std::string_view::npos;
  Address address{.bits = is_v6 ? 128U : 32U};
  const int family = is_v6 ? AF_INET6 : AF_INET;
  return ::inet_pton(family, std::string(text).c_str(), address.bytes.data()) == 1
             ? std::optional(address)
             : std::nullopt;
}

bool is_in_range(const Address& address, std::string_view range) {
  const auto [first, length] = cut(range, '/');
  const std::optional<Address> network = parse_address(first);
  const std::optional<unsigned> bits = length ? parse_integer<unsigned>(*length) : address.bits;
  if (!network || network->bits != address.bits || !bits || *bits > address.bits) {
    return false;
  }
  for (unsigned bit = 0; bit < *bits; ++bit) {
    if (((network->bytes[bit / 8] ^ address.bytes[bit / 8]) & (0x80U >> bit % 8)) != 0) {
      return false;
    }
  }
  return true;
}

std::string_view without_final_dot(std::string_view name) {
  return name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0));
}

bool is_in_domain(std::string_view name, std::string_view pattern) {
  const bool only_below = pattern.starts_with("*.");
  pattern.remove_prefix(only_below ? 1 : 0);
  pattern.remove_prefix(pattern.starts_with('.') ? 1 : 0);
  const std::string domain(without_final_dot(pattern));
  return !domain.empty() && (name.ends_with("." + domain) || (name == domain && !only_below));
}

}  // namespace

bool bypasses_proxy(std::string_view no_proxy, std::string_view host, std::uint16_t port) {
  std::string entries = to_lower(no_proxy);
  std::ranges::replace(entries, ' ', ',');
  const std::string name = to_lower(without_final_dot(host));
  const std::optional<Address> address = parse_address(name);

  return std::ranges::any_of(split(entries, ','), [&](std::string_view entry) {
    const auto [pattern, only_port] = split_host_and_port(trim(entry));
    if (only_port && parse_integer<std::uint16_t>(*only_port) != port) {
      return false;
    }
    return pattern == "*" ||
           (address ? is_in_range(*address, pattern) : is_in_domain(name, pattern));
  });
}

}  // namespace hutch
