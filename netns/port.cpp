#include "netns/port.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/ip.hpp"

namespace hutch::netns {
namespace {

/// Removes the last field from `text`, and returns it.
std::string_view take_last(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  const bool only = colon == std::string_view::npos;
  const std::string_view field = only ? text : text.substr(colon + 1);
  text = text.substr(0, only ? 0 : colon);
  return field;
}

}  // namespace

std::string Port::endpoint() const {
  return join_host_and_port(address, host);
}

std::uint16_t parse_port_number(std::string_view text, int lowest) {
  const auto number = parse_integer<std::uint16_t>(text);
  if (!number || *number < lowest) {
    fail(ErrorCode::invalid_argument, "{} is not a port from {} to 65535", quote(text), lowest);
  }
  return *number;
}

Port parse_port(std::string_view text) {
  auto [rest, protocol] = cut(text, '/');
  const std::string kind = to_lower(protocol.value_or("tcp"));
  if (kind != "tcp" && kind != "udp") {
    fail(ErrorCode::unsupported, "only tcp and udp can be published, not {}", quote(kind));
  }
  Port port{.guest = parse_port_number(take_last(rest)), .udp = kind == "udp"};
  if (const std::string_view host = take_last(rest); !host.empty()) {
    port.host = parse_port_number(host, 0);
  }
  if (!rest.empty()) {
    port.address = without_brackets(rest);
    (void)Ip::parse(port.address);
  }
  return port;
}

}  // namespace hutch::netns
