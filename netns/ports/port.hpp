#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::netns {

/// A port of the host that leads to one of a sandbox.
struct Port {
  /// A numeric IPv4 or IPv6 address.
  std::string address = "127.0.0.1";
  /// 0 asks for a free one.
  std::uint16_t host = 0;
  std::uint16_t guest = 0;
  bool udp = false;
  /// Unless this is 0, the first free port from `host` up to it will do.
  std::uint16_t last_host = 0;

  [[nodiscard]] std::string_view protocol() const { return udp ? "udp" : "tcp"; }
  /// Returns a text such as "127.0.0.1:8080" or "[::1]:8080".
  [[nodiscard]] std::string endpoint() const;
  [[nodiscard]] bool has_guest_of(const Port& other) const {
    return guest == other.guest && udp == other.udp;
  }
  /// Whether this port, which is bound, already gives what `wanted` asks for.
  [[nodiscard]] bool satisfies(const Port& wanted) const;
  bool operator==(const Port&) const = default;
};

struct PortRange {
  std::uint16_t first = 0;
  std::uint16_t last = 0;
  bool udp = false;

  [[nodiscard]] std::size_t size() const { return last - first + 1U; }
};

/// Takes FIRST[-LAST][/tcp|/udp].
PortRange parse_port_range(std::string_view text);

/// Takes [[ADDRESS:]HOST:]GUEST[/tcp|/udp], or published=HOST,target=GUEST,protocol=PROTOCOL. A
/// missing or empty HOST is 0. HOST may be a range, and GUEST one of the same size.
std::vector<Port> parse_ports(std::string_view text);

/// Throws if one sandbox cannot publish so many. Each takes a socket in its supervisor.
void check_port_count(std::size_t count);

/// Throws unless it is from `lowest` to 65535.
std::uint16_t parse_port_number(std::string_view text, int lowest = 1);

}  // namespace hutch::netns
