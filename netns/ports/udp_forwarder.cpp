#include "netns/ports/udp_forwarder.hpp"

#include <algorithm>
#include <array>

#include "netns/ports/bound_address.hpp"

namespace hutch::netns {
namespace {

/// Clients are evicted by number, since a timeout would wake an idle supervisor.
constexpr std::size_t most_clients = 256;

using Datagram = std::array<char, 64 << 10>;

msghdr describe(SocketAddress& peer, iovec& data, std::string& control) {
  return {.msg_name = peer.get(),
          .msg_namelen = peer.size(),
          .msg_iov = &data,
          .msg_iovlen = 1,
          .msg_control = control.data(),
          .msg_controllen = control.size()};
}

}  // namespace

UdpForwarder::UdpForwarder(EventLoop& loop, Fd published, Port port, EventLoop::Callback on_request)
    : loop_(loop),
      published_(std::move(published)),
      port_(std::move(port)),
      on_request_(std::move(on_request)) {
  if (SocketAddress::of(published_).family() == AF_INET) {
    set_option(published_, IPPROTO_IP, IP_PKTINFO, 1);
  } else {
    set_option(published_, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  }
}

void UdpForwarder::start(const Namespace& sandbox) {
  sandbox_ = &sandbox;
  watch_.reset();
  watch_ = loop_.when_readable(published_, [this] { pass_request(); });
}

void UdpForwarder::pass_request() {
  Datagram buffer;
  SocketAddress sender;
  iovec data{buffer.data(), buffer.size()};
  std::string control(CMSG_SPACE(sizeof(in6_pktinfo)), '\0');
  msghdr message = describe(sender, data, control);
  const ssize_t size = ::recvmsg(published_.get(), &message, 0);
  if (size < 0) {
    return;
  }
  on_request_();
  try {
    Client& client = find_or_add(sender);
    client.control = control.substr(0, message.msg_controllen);
    client.was_refused =
        ::send(client.socket.get(), buffer.data(), size, 0) < 0 && errno == ECONNREFUSED;
  } catch (const std::exception&) {
    // The datagram is lost, as any may be.
  }
}

void UdpForwarder::pass_reply(Client& client) {
  Datagram buffer;
  if (const ssize_t size = ::recv(client.socket.get(), buffer.data(), buffer.size(), 0);
      size >= 0) {
    iovec data{buffer.data(), static_cast<std::size_t>(size)};
    const msghdr message = describe(client.address, data, client.control);
    ::sendmsg(published_.get(), &message, 0);
  } else if (errno == ECONNREFUSED) {
    client.was_refused = true;
  }
}

Fd UdpForwarder::connect_to_server() const {
  Fd socket;
  const auto connect = [&](const Ip& server) {
    socket = open_socket(server.family(), SOCK_DGRAM);
    bind_to_self(socket, server);
    begin_connecting(socket, {server, port_.guest});
  };
  sandbox_->visit([&] {
    const Ip loopback = loopback_of(AF_INET);
    try {
      connect(find_bound_address("thread-self", "udp", port_.guest).value_or(loopback));
    } catch (const Error&) {
      // A server can bind all addresses of both versions even where IPv6 is turned off.
      connect(loopback);
    }
  });
  return socket;
}

UdpForwarder::Client& UdpForwarder::find_or_add(const SocketAddress& address) {
  const auto known = std::ranges::find(clients_, address, &Client::address);
  if (known != clients_.end() && known->was_refused) {
    clients_.erase(known);
  } else if (known != clients_.end()) {
    clients_.splice(clients_.begin(), clients_, known);
    return clients_.front();
  }
  if (clients_.size() == most_clients) {
    clients_.pop_back();
  }
  Client& client = clients_.emplace_front(Client{address, "", connect_to_server()});
  client.watch = loop_.when_readable(client.socket, [this, &client] { pass_reply(client); });
  return client;
}

}  // namespace hutch::netns
