#include "netns/ip.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::netns {
namespace {

constexpr std::size_t v4_size = 4;
constexpr std::size_t v4_offset = 12;

std::string masked(const Ip& address, const std::string& mask) {
  std::string bytes = address.bytes();
  std::ranges::transform(bytes, mask, bytes.begin(), std::bit_and<char>());
  return bytes;
}

}  // namespace

Ip Ip::from_bytes(std::string_view bytes) {
  Ip address(0, 0, 0, 0);
  const std::size_t size = std::min(bytes.size(), address.bytes_.size());
  std::memcpy(address.bytes_.end() - size, bytes.data(), size);
  return address;
}

std::optional<Ip> Ip::try_parse(std::string_view text) {
  const std::string terminated(text);
  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::string bytes(is_v6 ? sizeof(in6_addr) : v4_size, '\0');
  if (text.find('\0') != std::string_view::npos ||
      ::inet_pton(is_v6 ? AF_INET6 : AF_INET, terminated.c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return from_bytes(bytes);
}

Ip Ip::parse(std::string_view text) {
  const auto address = try_parse(text);
  if (!address) {
    fail(ErrorCode::invalid_argument, "{} is not an IP address", quote(text));
  }
  return *address;
}

int Ip::family() const {
  constexpr Ip v4(0, 0, 0, 0);
  return std::memcmp(bytes_.data(), v4.bytes_.data(), v4_offset) == 0 ? AF_INET : AF_INET6;
}

std::string Ip::bytes() const {
  return {bytes_.begin() + (family() == AF_INET ? v4_offset : 0), bytes_.end()};
}

int Ip::bits() const {
  return family() == AF_INET ? 32 : 128;
}

std::string Ip::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(family(), bytes().data(), text.data(), text.size());
}

std::uint32_t Ip::number() const {
  std::uint32_t on_the_wire = 0;
  std::memcpy(&on_the_wire, &bytes_[v4_offset], v4_size);
  return ntohl(on_the_wire);
}

Ip Ip::plus(std::uint32_t offset) const {
  Ip sum = *this;
  const std::uint32_t on_the_wire = htonl(number() + offset);
  std::memcpy(&sum.bytes_[v4_offset], &on_the_wire, v4_size);
  return sum;
}

IpRange IpRange::parse(std::string_view text) {
  const auto [address, bits] = cut(text, '/');
  IpRange range{Ip::parse(address)};
  if (!bits) {
    return range;
  }
  const auto prefix = parse_integer<std::uint8_t>(*bits);
  if (!prefix || *prefix > range.first.bits()) {
    fail(ErrorCode::invalid_argument, "after the slash, expected 0 to {} bits", range.first.bits());
  }
  range.prefix = *prefix;
  if (const Ip first = Ip::from_bytes(masked(range.first, range.mask())); first != range.first) {
    fail(ErrorCode::invalid_argument, "write {} for the one address, or {}/{} for the whole range",
         range.first.text(), first.text(), range.prefix);
  }
  return range;
}

std::string IpRange::mask() const {
  std::string bytes;
  for (int bit = 0; bit < first.bits(); bit += 8) {
    bytes += static_cast<char>(0xff00 >> std::clamp(prefix - bit, 0, 8));
  }
  return bytes;
}

bool IpRange::contains(const Ip& address) const {
  return address.family() == first.family() && masked(address, mask()) == first.bytes();
}

std::string IpRange::text() const {
  return is_one_address() ? first.text() : fmt::format("{}/{}", first.text(), prefix);
}

std::string join_host_and_port(std::string_view host, std::uint16_t port) {
  return host.find(':') == std::string_view::npos ? fmt::format("{}:{}", host, port)
                                                  : fmt::format("[{}]:{}", host, port);
}

}  // namespace hutch::netns
