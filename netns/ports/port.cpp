#include "netns/ports/port.hpp"

#include <map>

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

PortRange parse_port_numbers(std::string_view text, int lowest) {
  const Cut ends = cut(text, '-');
  if (!ends.after || ends.before.empty()) {
    const std::uint16_t only = parse_port_number(text, lowest);
    return {only, only};
  }
  const PortRange range{parse_port_number(ends.before), parse_port_number(*ends.after)};
  if (range.first > range.last) {
    fail(ErrorCode::invalid_argument, "the range {} ends before it starts", quote(text));
  }
  return range;
}

/// Rewrites "published=HOST,target=GUEST,protocol=PROTOCOL" as "HOST:GUEST/PROTOCOL".
std::string to_short_port_syntax(std::string_view text) {
  std::map<std::string_view, std::string_view> values = {
      {"published", ""}, {"target", ""}, {"protocol", ""}};
  for (const std::string_view field : split(text, ',')) {
    const Cut parts = cut(field, '=');
    if (!parts.after || !values.contains(parts.before)) {
      fail(ErrorCode::invalid_argument,
           "{} is none of published=, target= and protocol=", quote(field));
    }
    values[parts.before] = *parts.after;
  }
  return fmt::format("{}:{}/{}", values["published"], values["target"], values["protocol"]);
}

}  // namespace

std::string Port::endpoint() const {
  const std::string first = join_host_and_port(address, host);
  return last_host == 0 ? first : fmt::format("{}-{}", first, last_host);
}

bool Port::satisfies(const Port& wanted) const {
  const Ip bound = Ip::parse(address);
  const Ip asked = Ip::parse(wanted.address);
  const bool covers = bound == asked || (bound.is_wildcard() && bound.family() == asked.family());
  return has_guest_of(wanted) && covers && (wanted.host == 0 || wanted.host == host);
}

std::uint16_t parse_port_number(std::string_view text, int lowest) {
  const auto number = parse_integer<std::uint16_t>(text);
  if (!number || *number < lowest) {
    fail(ErrorCode::invalid_argument, "{} is not a port from {} to 65535", quote(text), lowest);
  }
  return *number;
}

PortRange parse_port_range(std::string_view text) {
  const Cut parts = cut(text, '/');
  const std::string protocol = to_lower(parts.after.value_or(""));
  if (!protocol.empty() && protocol != "tcp" && protocol != "udp") {
    fail(ErrorCode::unsupported, "only tcp and udp can be published, not {}", quote(protocol));
  }
  PortRange range = parse_port_numbers(parts.before, 1);
  range.udp = protocol == "udp";
  return range;
}

std::vector<Port> parse_ports(std::string_view text) {
  const std::string short_form =
      text.find('=') == std::string_view::npos ? std::string(text) : to_short_port_syntax(text);
  std::string_view rest = short_form;
  const PortRange guests = parse_port_range(take_last(rest));
  const std::string_view host_text = take_last(rest);
  const PortRange hosts = parse_port_numbers(host_text.empty() ? "0" : host_text, 0);
  Port port{.udp = guests.udp};
  if (!rest.empty()) {
    port.address = without_brackets(rest);
    (void)Ip::parse(port.address);
  }
  if (guests.size() == 1 && hosts.size() > 1) {
    port.last_host = hosts.last;
  } else if (hosts.first != 0 && hosts.size() != guests.size()) {
    fail(ErrorCode::invalid_argument, "the host's range and the sandbox's differ in size");
  }
  check_port_count(guests.size());
  std::vector<Port> ports;
  for (std::size_t offset = 0; offset < guests.size(); ++offset) {
    port.host = static_cast<std::uint16_t>(hosts.first == 0 ? 0 : hosts.first + offset);
    port.guest = static_cast<std::uint16_t>(guests.first + offset);
    ports.push_back(port);
  }
  return ports;
}

void check_port_count(std::size_t count) {
  constexpr std::size_t most = 4096;
  if (count > most) {
    fail(ErrorCode::invalid_argument,
         "a sandbox can publish at most {} ports; use --network host for more", most);
  }
}

}  // namespace hutch::netns
