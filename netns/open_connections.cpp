#include "netns/open_connections.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <algorithm>
#include <array>
#include <exception>
#include <vector>

#include "base/error.hpp"
#include "netns/netlink.hpp"

namespace hutch::netns {
namespace {

/// A sandbox chooses how many sockets it has, and must not choose how long its supervisor works.
constexpr std::size_t most_listed_sockets = 8192;
class EnoughSockets : public std::exception {};

/// The kernel calls a connected UDP socket established too.
constexpr std::uint32_t connected_states =
    1U << TCP_ESTABLISHED | 1U << TCP_SYN_SENT | 1U << TCP_SYN_RECV | 1U << TCP_FIN_WAIT1 |
    1U << TCP_FIN_WAIT2 | 1U << TCP_CLOSE_WAIT | 1U << TCP_LAST_ACK | 1U << TCP_CLOSING;

std::vector<inet_diag_msg> list_connected_sockets(const inet_diag_req_v2& kind) {
  std::vector<inet_diag_msg> sockets;
  const auto add = [&](std::string_view payload) {
    inet_diag_msg socket{};
    payload.copy(reinterpret_cast<char*>(&socket), sizeof socket);
    sockets.push_back(socket);
    if (sockets.size() == most_listed_sockets) {
      throw EnoughSockets();
    }
  };
  try {
    Netlink(NETLINK_SOCK_DIAG).send({SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, kind}, "list sockets", add);
  } catch (const EnoughSockets&) {
    // Closing the connection has ended the listing.
  }
  return sockets;
}

using NumberPair = std::array<std::uint8_t, 2>;

inet_diag_req_v2 kind_of(std::uint8_t family, std::uint8_t protocol) {
  return {.sdiag_family = family, .sdiag_protocol = protocol, .idiag_states = connected_states};
}

OpenConnection describe_socket(const inet_diag_msg& socket, std::uint8_t protocol) {
  const std::size_t size = socket.idiag_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  return {.is_tcp = protocol == IPPROTO_TCP,
          .port = ntohs(socket.id.idiag_sport),
          .peer = Ip::from_bytes({reinterpret_cast<const char*>(socket.id.idiag_dst), size}),
          .is_sending = socket.idiag_wqueue > 0};
}

void abort_sockets(inet_diag_req_v2 request, const ConnectionTest& is_unwanted) {
  const Netlink diagnostics(NETLINK_SOCK_DIAG);
  for (const inet_diag_msg& socket : list_connected_sockets(request)) {
    request.id = socket.id;
    try {
      if (is_unwanted(describe_socket(socket, request.sdiag_protocol))) {
        diagnostics.send({SOCK_DESTROY, 0, request}, "abort a connection");
      }
    } catch (const Error& error) {
      // Any other error is about this socket alone, which may have closed meanwhile.
      if (error.error_number() == EOPNOTSUPP) {
        throw;
      }
    }
  }
}

}  // namespace

bool has_tcp_connection(const ConnectionTest& matches) {
  return std::ranges::any_of(NumberPair{AF_INET, AF_INET6}, [&](std::uint8_t family) {
    return std::ranges::any_of(
        list_connected_sockets(kind_of(family, IPPROTO_TCP)),
        [&](const inet_diag_msg& socket) { return matches(describe_socket(socket, IPPROTO_TCP)); });
  });
}

void abort_connections(const ConnectionTest& is_unwanted) {
  for (const std::uint8_t protocol : NumberPair{IPPROTO_TCP, IPPROTO_UDP}) {
    for (const std::uint8_t family : NumberPair{AF_INET, AF_INET6}) {
      abort_sockets(kind_of(family, protocol), is_unwanted);
    }
  }
}

}  // namespace hutch::netns
