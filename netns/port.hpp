#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hutch::netns {

/// A port of the host that leads to one of a sandbox.
struct Port {
  /// A numeric IPv4 or IPv6 address.
  std::string address = "127.0.0.1";
  /// 0 asks for a free one.
  std::uint16_t host = 0;
  std::uint16_t guest = 0;
  bool udp = false;

  [[nodiscard]] std::string_view protocol() const { return udp ? "udp" : "tcp"; }
  /// Returns a text such as "127.0.0.1:8080" or "[::1]:8080".
  [[nodiscard]] std::string endpoint() const;
  [[nodiscard]] bool has_guest_of(const Port& other) const {
    return guest == other.guest && udp == other.udp;
  }
  bool operator==(const Port&) const = default;
};

/// Takes [[ADDRESS:]HOST:]GUEST[/tcp|/udp]. A missing or empty HOST is 0.
Port parse_port(std::string_view text);

/// Throws unless it is from `lowest` to 65535.
std::uint16_t parse_port_number(std::string_view text, int lowest = 1);

}  // namespace hutch::netns
