#include "netns/ports/bound_address.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "netns/kernel/sockets.hpp"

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
  return address.is_wildcard() ? loopback_of(address.family()) : address;
}

struct ServerSocket {
  /// As the kernel prints it.
  std::string_view address;
  std::uint16_t port = 0;
  ino_t inode = 0;
};

/// Returns true to end the search.
using ServerVisitor = std::function<bool(const ServerSocket&)>;

/// A line reads "N: ADDRESS:PORT ADDRESS:PORT STATE ...", in hex, and its tenth field is the inode.
bool search_socket_table(BorrowedFd table, bool udp, int most_reads, const ServerVisitor& visit) {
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
      auto fields = split(line, ' ');
      std::erase(fields, "");
      if (fields.size() < 10 || !fields[0].ends_with(':')) {
        continue;
      }
      if (fields[3] != serving && !udp) {
        return false;  // The listeners come first.
      }
      const auto [address, port] = cut(fields[1], ':');
      if (fields[3] == serving &&
          visit({address, parse_integer<std::uint16_t>(port.value_or(""), 16).value_or(0),
                 parse_integer<ino_t>(fields[9]).value_or(0)})) {
        return true;
      }
    }
    text.erase(0, whole);
  }
  return false;
}

void search_servers(const std::string& process, std::string_view protocol, int most_reads,
                    const ServerVisitor& visit) {
  for (const char* version : {"", "6"}) {
    const Fd table = try_open_file(
        current_directory, fmt::format("/proc/{}/net/{}{}", process, protocol, version), O_RDONLY);
    if (table && search_socket_table(table, protocol == "udp", most_reads, visit)) {
      return;
    }
  }
}

}  // namespace

std::optional<Ip> find_bound_address(const std::string& process, std::string_view protocol,
                                     std::uint16_t port) {
  // A sandbox chooses how many sockets it has, and must not choose how long its supervisor reads.
  constexpr int most_reads = 256;
  std::optional<Ip> found;
  search_servers(process, protocol, most_reads, [&](const ServerSocket& server) {
    if (server.port == port) {
      found = parse_table_address(server.address);
    }
    return found.has_value();
  });
  return found;
}

std::set<std::uint16_t> list_listening_ports(pid_t pid, std::span<const ino_t> hidden) {
  // This is enough for a listener on every port.
  constexpr int most_reads = 4096;
  std::set<std::uint16_t> ports;
  search_servers(std::to_string(pid), "tcp", most_reads, [&](const ServerSocket& server) {
    if (std::ranges::count(hidden, server.inode) == 0) {
      ports.insert(server.port);
    }
    return false;
  });
  return ports;
}

void bind_to_self(BorrowedFd socket, const Ip& address) {
  if (address != loopback_of(address.family())) {
    const SocketAddress source(address, 0);
    set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    check(::bind(socket.get(), source.get(), source.size()), "bind a socket");
  }
}

}  // namespace hutch::netns
