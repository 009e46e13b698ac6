#include "netns/kernel/open_connections.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <array>
#include <exception>
#include <vector>

#include "base/error.hpp"
#include "netns/kernel/netlink.hpp"

namespace hutch::netns {
namespace {

/// A sandbox chooses how many sockets it has, and must not choose how long its supervisor works.
constexpr std::size_t most_aborted_sockets = 8192;
class EnoughSockets : public std::exception {};

/// The kernel calls a connected UDP socket established too.
constexpr std::uint32_t connected_states = 1U << TCP_ESTABLISHED | 1U << TCP_SYN_SENT |
                                           1U << TCP_FIN_WAIT1 | 1U << TCP_FIN_WAIT2 |
                                           1U << TCP_CLOSE_WAIT;

std::vector<inet_diag_sockid> list_connected_sockets(const inet_diag_req_v2& kind) {
  std::vector<inet_diag_sockid> sockets;
  const auto add = [&](std::string_view payload) {
    inet_diag_msg socket{};
    payload.copy(reinterpret_cast<char*>(&socket), sizeof socket);
    sockets.push_back(socket.id);
    if (sockets.size() == most_aborted_sockets) {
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

void abort_sockets(inet_diag_req_v2 request, const ConnectionTest& is_unwanted) {
  const Netlink diagnostics(NETLINK_SOCK_DIAG);
  const std::size_t address_size =
      request.sdiag_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  for (const inet_diag_sockid& socket : list_connected_sockets(request)) {
    request.id = socket;
    try {
      const Ip peer =
          Ip::from_bytes({reinterpret_cast<const char*>(socket.idiag_dst), address_size});
      if (is_unwanted({request.sdiag_protocol == IPPROTO_TCP, ntohs(socket.idiag_sport), peer})) {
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

void abort_connections(const ConnectionTest& is_unwanted) {
  using Pair = std::array<std::uint8_t, 2>;
  for (const std::uint8_t protocol : Pair{IPPROTO_TCP, IPPROTO_UDP}) {
    for (const std::uint8_t family : Pair{AF_INET, AF_INET6}) {
      abort_sockets(
          {.sdiag_family = family, .sdiag_protocol = protocol, .idiag_states = connected_states},
          is_unwanted);
    }
  }
}

}  // namespace hutch::netns
