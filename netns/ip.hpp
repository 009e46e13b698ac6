#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hutch::netns {

/// An address of either version. "::ffff:1.2.3.4" is the same as "1.2.3.4".
class Ip {
 public:
  constexpr Ip() = default;
  constexpr Ip(std::uint8_t a, std::uint8_t b, std::uint8_t c, std::uint8_t d)
      : bytes_{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d} {}
  /// Takes 4 or 16 bytes, in network order.
  static Ip from_bytes(std::string_view bytes);
  static std::optional<Ip> try_parse(std::string_view text);
  static Ip parse(std::string_view text);

  /// Returns AF_INET or AF_INET6.
  [[nodiscard]] int family() const;
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] int bits() const;
  [[nodiscard]] std::string text() const;
  /// Whether it is 0.0.0.0 or ::.
  [[nodiscard]] bool is_wildcard() const { return *this == Ip() || *this == Ip(0, 0, 0, 0); }

  /// Returns the last 32 bits, which are all of an IPv4 address.
  [[nodiscard]] std::uint32_t number() const;
  /// Adds `offset` to those 32 bits.
  [[nodiscard]] Ip plus(std::uint32_t offset) const;
  bool operator==(const Ip&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
};

struct IpRange {
  Ip first;
  int prefix = first.bits();

  /// Takes ADDRESS or ADDRESS/BITS.
  static IpRange parse(std::string_view text);

  /// Returns the netmask, with as many bytes as the address has.
  [[nodiscard]] std::string mask() const;
  [[nodiscard]] bool contains(const Ip& address) const;
  [[nodiscard]] bool overlaps(const IpRange& other) const {
    return contains(other.first) || other.contains(first);
  }
  [[nodiscard]] bool is_one_address() const { return prefix == first.bits(); }
  [[nodiscard]] std::string text() const;
  bool operator==(const IpRange&) const = default;
};

/// Returns a text such as "example.com:443" or "[::1]:443".
std::string join_host_and_port(std::string_view host, std::uint16_t port);

}  // namespace hutch::netns
