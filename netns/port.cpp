#include "netns/port.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/socket_address.hpp"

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
  return address.find(':') == std::string::npos ? fmt::format("{}:{}", address, host)
                                                : fmt::format("[{}]:{}", address, host);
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
  if (protocol && to_lower(*protocol) != "tcp") {
    fail(ErrorCode::unsupported, "publishing {} is not supported; only TCP is", quote(*protocol));
  }
  Port port{.guest = parse_port_number(take_last(rest))};
  if (const std::string_view host = take_last(rest); !host.empty()) {
    port.host = parse_port_number(host, 0);
  }
  if (!rest.empty()) {
    const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
    port.address = bracketed ? rest.substr(1, rest.size() - 2) : rest;
    (void)SocketAddress(port.address, port.host);
  }
  return port;
}

}  // namespace hutch::netns
