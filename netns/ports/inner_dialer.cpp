#include "netns/ports/inner_dialer.hpp"

#include <algorithm>

#include "base/debug.hpp"
#include "base/files.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/ports/bound_address.hpp"

namespace hutch::netns {
namespace {

/// A server's socket takes this mark from our SYN. Its replies then come back to us, although they
/// are addressed to the client.
constexpr std::uint32_t relayed_mark = 0x68750002;

constexpr std::size_t most_spare_sockets = 16;

/// This runs in the sandbox's network namespace, whose settings these are.
void route_replies_to_relay(int family) {
  write_setting(current_directory, "/proc/sys/net/ipv4/tcp_fwmark_accept", "1");
  // This is for the reset of a port that nothing listens on.
  write_setting(current_directory,
                fmt::format("/proc/sys/net/ipv{}/fwmark_reflect", family == AF_INET ? 4 : 6), "1");
  deliver_marked_locally(Netlink(), family, relayed_mark);
}

}  // namespace

Fd InnerDialer::dial(const SocketAddress& server) {
  Fd socket = take_socket(server.family());
  bind_to_self(socket, server.ip());
  begin_connecting(socket, server);
  return socket;
}

bool InnerDialer::can_dial_as(int family) {
  std::optional<bool>& is_prepared = families_[family].is_prepared;
  if (!is_prepared) {
    try {
      sandbox_.visit([&] { route_replies_to_relay(family); });
      is_prepared = true;
    } catch (const Error& error) {
      // A lack of descriptors will pass, and must not hide every later client.
      if (error.error_number() == EMFILE) {
        throw;
      }
      HUTCH_DEBUG("servers will not see their clients' addresses: {}", error.message());
      is_prepared = false;
    }
  }
  return *is_prepared;
}

Fd InnerDialer::dial_as(const SocketAddress& client, const SocketAddress& server) {
  try {
    return dial_from(client, server);
  } catch (const Error&) {
    // A socket of the sandbox has the client's port.
    return dial_from({client.ip(), 0}, server);
  }
}

Fd InnerDialer::dial_from(const SocketAddress& source, const SocketAddress& server) {
  Fd socket = take_socket(server.family());
  // This option serves IPv6 too.
  set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1);
  set_option(socket, SOL_SOCKET, SO_MARK, relayed_mark);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  check(::bind(socket.get(), source.get(), source.size()), "bind a socket");
  begin_connecting(socket, server);
  return socket;
}

Fd InnerDialer::take_socket(int family) {
  Family& own = families_[family];
  if (own.spare.empty()) {
    const std::size_t batch = std::exchange(own.next_batch, 1);
    sandbox_.visit([&] {
      while (own.spare.size() < batch) {
        own.spare.push_back(open_socket(family));
      }
    });
    own.next_batch = std::min(2 * batch, most_spare_sockets);
  }
  Fd socket = std::move(own.spare.back());
  own.spare.pop_back();
  avoid_pacing(socket);
  return socket;
}

}  // namespace hutch::netns
