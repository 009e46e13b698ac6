#include "netns/bound_address.hpp"

#include <sys/socket.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "netns/sockets.hpp"

namespace hutch::netns {
namespace {

/// The kernel prints an address as 32-bit words, each in the host's byte order.
Ip parse_table_address(std::string_view digits) {
  constexpr std::size_t word_digits = 8;
  std::string bytes;
  for (; digits.size() >= word_digits; digits.remove_prefix(word_digits)) {
    const std::uint32_t word =
        parse_integer<std::uint32_t>(digits.substr(0, word_digits), 16).value_or(0);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  const Ip address = Ip::from_bytes(bytes);
  const bool is_wildcard = address.bytes().find_first_not_of('\0') == std::string::npos;
  return is_wildcard ? loopback_of(address.family()) : address;
}

/// A line reads "N: ADDRESS:PORT ADDRESS:PORT STATE ...", in hex.
std::optional<Ip> search_socket_table(BorrowedFd table, bool udp, std::uint16_t port) {
  // A sandbox chooses how many sockets it has, and must not choose how long its supervisor reads.
  constexpr int most_reads = 256;
  const std::string wanted = fmt::format(":{:04X}", port);
  // These mean "not connected" and "listening".
  const std::string_view serving = udp ? "07" : "0A";
  std::array<char, 4096> buffer;
  std::string text;
  for (int reads = 0; reads < most_reads; ++reads) {
    const std::size_t size = read_some(table, buffer);
    if (size == 0) {
      break;
    }
    text.append(buffer.data(), size);
    const std::size_t whole = text.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(text).substr(0, whole), '\n')) {
      const auto fields = split(trim(line), ' ');
      if (fields.size() < 4 || !fields[0].ends_with(':')) {
        continue;
      }
      if (fields[3] == serving && fields[1].ends_with(wanted)) {
        return parse_table_address(cut(fields[1], ':').before);
      }
      if (fields[3] != serving && !udp) {
        return std::nullopt;  // The listeners come first.
      }
    }
    text.erase(0, whole);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Ip> find_bound_address(const std::string& process, std::string_view protocol,
                                     std::uint16_t port) {
  for (const char* version : {"", "6"}) {
    const Fd table = try_open_file(
        current_directory, fmt::format("/proc/{}/net/{}{}", process, protocol, version), O_RDONLY);
    if (const auto found =
            table ? search_socket_table(table, protocol == "udp", port) : std::nullopt) {
      return found;
    }
  }
  return std::nullopt;
}

Fd open_socket_to_self(const Ip& address, int type) {
  Fd socket = open_socket(address.family(), type);
  if (address != loopback_of(address.family())) {
    const SocketAddress source(address, 0);
    set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    check(::bind(socket.get(), source.get(), source.size()), "bind a socket");
  }
  return socket;
}

}  // namespace hutch::netns
