#include "netns/ports/forwarder.hpp"

#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "netns/kernel/sockets.hpp"
#include "netns/ports/bound_address.hpp"
#include "netns/relay/tunnel.hpp"

namespace hutch::netns {
namespace {

using namespace std::chrono_literals;

/// This allows one retry of a lost SYN. Only a firewall on the host makes us wait this long.
constexpr auto veth_timeout = 1500ms;

Fd publish(const Port& port) {
  const Ip address = Ip::parse(port.address);
  for (std::uint16_t host = port.host;; ++host) {
    try {
      return open_bound_socket({address, host}, port.udp ? SOCK_DGRAM : SOCK_STREAM);
    } catch (const Error& error) {
      if (error.error_number() != EADDRINUSE || host >= port.last_host) {
        throw with_advice(
            system_error(error.error_number(), fmt::format("publish {}", port.endpoint())),
            error.error_number() == EMFILE ? "publish fewer ports, or raise 'ulimit -Hn'"
                                           : "choose another, or host port 0 for any free one");
      }
    }
  }
}

/// A connection takes about five descriptors, and half of all must stay free for exec and copy.
std::size_t most_connections() {
  static const std::size_t most = [] {
    rlimit descriptors{};
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    return std::min<std::size_t>(descriptors.rlim_cur / 10, 4096);
  }();
  return most;
}

/// The kernel lets the buffers of a fast connection grow to many megabytes, which the sandbox
/// could fill at the supervisor's expense. So only the first few connections may have such.
constexpr std::size_t most_with_large_buffers = 16;

void limit_buffers(BorrowedFd socket) {
  constexpr int size = 128 << 10;
  set_option(socket, SOL_SOCKET, SO_RCVBUF, size);
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, size);
}

}  // namespace

class Forwarder::Connection {
 public:
  Connection(Forwarder& owner, Fd client, const SocketAddress& peer, Port port)
      : owner_(owner), client_(std::move(client)), peer_(peer), port_(std::move(port)) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    if (!replied()) {
      reset_connection(client_);
    }
    if (tunnel_ && !tunnel_->requested()) {
      reset_connection(server_);
    } else if (route_ == Route::veth && server_) {
      // The server may have yet to get the end of the request.
      const linger in_background{};
      ::setsockopt(server_.get(), SOL_SOCKET, SO_LINGER, &in_background, sizeof in_background);
    }
  }

  [[nodiscard]] bool replied() const { return tunnel_ && tunnel_->replied(); }

  [[nodiscard]] const Port& port() const { return port_; }

  /// Calls `on_end` once, when it may be destroyed.
  void start(std::function<void()> on_end) {
    on_end_ = std::move(on_end);
    try_next_route();
  }

 private:
  /// The ways to the server, in the order that they are tried.
  enum class Route {
    /// The sandbox's end of the veth, or ::1 for an IPv6 client, whose address only that can show.
    usual,
    loopback,
    /// A server may have bound just one other address, such as ::1 or that of its hostname.
    /// Searching for it is slow, so the answer is kept for the next connection.
    remembered,
    searched,
    /// Only this one comes from outside. The sandbox may have rules that pass it on to a container.
    veth,
    none,
  };

  void try_next_route() {
    stop_waiting();
    while (next_ != Route::none) {
      route_ = std::exchange(next_, static_cast<Route>(static_cast<int>(next_) + 1));
      try {
        if (server_ = dial(); server_) {
          return await_server();
        }
      } catch (const std::exception&) {
        stop_waiting();
      }
    }
    end();
  }

  /// Returns an empty `Fd` if the route has no address to try.
  Fd dial() {
    const std::optional<Link>& link = owner_.link_;
    switch (route_) {
      case Route::usual:
        if (shows_client(AF_INET6)) {
          return dial_inside(loopback_of(AF_INET6));
        }
        return link ? dial_inside(Ip::parse(link->address)) : Fd();
      case Route::veth:
        return link ? dial_across(*link) : Fd();
      case Route::loopback:
        return dial_inside(loopback_of(AF_INET));
      case Route::searched:
        if (!search()) {
          return {};
        }
        [[fallthrough]];
      default:
        const auto bound = owner_.bound_addresses_.find(port_.guest);
        return bound == owner_.bound_addresses_.end() ? Fd() : dial_inside(bound->second);
    }
  }

  /// Whether a server at an address of this family sees the client's.
  bool shows_client(int family) {
    return peer_.family() == family && !is_loopback(peer_.ip()) &&
           owner_.dialer_.value().can_dial_as(family);
  }

  Fd dial_inside(const Ip& address) {
    InnerDialer& dialer = owner_.dialer_.value();
    const SocketAddress server(address, port_.guest);
    return shows_client(address.family()) ? dialer.dial_as(peer_, server) : dialer.dial(server);
  }

  [[nodiscard]] Fd dial_across(const Link& link) const {
    Fd socket = open_socket(AF_INET);
    avoid_pacing(socket);
    // If the sandbox has deleted the veth, its address must not lead anywhere else.
    set_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX, link.index);
    // If we are killed, the host's rules go and it hears the sandbox no more. A server's socket
    // that was not reset would then wait minutes to close, and keep the namespace and its veth.
    set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    begin_connecting(socket, {Ip::parse(link.address), port_.guest});
    return socket;
  }

  bool search() {
    std::optional<Ip> bound;
    owner_.sandbox_->visit([&] { bound = find_bound_address("thread-self", "tcp", port_.guest); });
    if (bound) {
      owner_.bound_addresses_[port_.guest] = *bound;
    }
    return bound.has_value();
  }

  void await_server() {
    // The handshake stays in this kernel, so it is nearly always over when connect(2) returns.
    if (is_connected(server_)) {
      return relay();
    }
    connected_ = owner_.loop_.when_writable(server_, [this] {
      stop_waiting();
      pending_error(server_) == 0 ? relay() : try_next_route();
    });
    if (route_ == Route::veth) {
      deadline_ = owner_.loop_.after(veth_timeout, [this] { try_next_route(); });
    }
  }

  void relay() {
    try {
      if (owner_.connections_.size() > most_with_large_buffers) {
        limit_buffers(client_);
        limit_buffers(server_);
      }
      set_option(server_, IPPROTO_TCP, TCP_NODELAY, 1);
      tunnel_.emplace(owner_.loop_, client_, server_, [this] { follow_tunnel(); });
    } catch (const Error&) {
      end();
    }
  }

  void follow_tunnel() {
    if (tunnel_->ended() || (replied() && owner_.stopped_)) {
      return end();
    }
    try {
      if (!guard_ && !tunnel_->is_reading_client()) {
        guard_.emplace(owner_.watchdog_.value(), client_, server_);
      }
    } catch (const Error&) {
      end();
    }
  }

  void stop_waiting() {
    connected_.reset();
    deadline_.reset();
  }

  void end() {
    if (on_end_) {
      owner_.loop_.defer(std::exchange(on_end_, {}));
    }
  }

  Forwarder& owner_;
  Fd client_;
  Fd server_;
  SocketAddress peer_;
  Port port_;
  Route route_ = Route::none;
  Route next_ = Route::usual;
  std::function<void()> on_end_;
  EventLoop::Watch connected_;
  EventLoop::Watch deadline_;
  std::optional<Watchdog::Guard> guard_;
  std::optional<Tunnel> tunnel_;
};

Forwarder::Forwarder(EventLoop& loop, std::span<const Port> ports) : loop_(loop) {
  for (const Port& port : ports) {
    add(port);
  }
}

Port Forwarder::add(Port port) {
  Fd socket = publish(port);
  port.host = SocketAddress::of(socket).port();
  port.last_host = 0;
  if (port.udp) {
    udp_ports_.emplace_back(loop_, std::move(socket), port, [this] { has_new_datagram_ = true; });
  } else {
    set_relay_options(socket);
    if (is_loopback(Ip::parse(port.address))) {
      avoid_pacing(socket);
    }
    listeners_.push_back({port, std::move(socket)});
  }
  HUTCH_DEBUG("published port {}/{} at {}", port.guest, port.protocol(), port.endpoint());
  return ports_.emplace_back(port);
}

void Forwarder::remove(const Port& port) {
  listeners_.remove_if([&](const Listener& one) { return one.port == port; });
  udp_ports_.remove_if([&](const UdpForwarder& one) { return one.port() == port; });
  connections_.remove_if([&](const Connection& one) { return one.port() == port; });
  std::erase(ports_, port);
  set_accepting(connections_.size() < most_connections());
}

Forwarder::~Forwarder() = default;

void Forwarder::start(Namespace sandbox, std::optional<Link> link) {
  sandbox_ = std::move(sandbox);
  link_ = std::move(link);
  if (!watchdog_) {
    dialer_.emplace(*sandbox_);
    watchdog_watch_ =
        loop_.when_readable(watchdog_.emplace().fd(), [this] { watchdog_->handle_events(); });
  }
  set_accepting(true);
  for (UdpForwarder& port : udp_ports_) {
    port.start(*sandbox_);
  }
}

void Forwarder::stop(std::chrono::milliseconds timeout) {
  stopped_ = true;
  listeners_.clear();
  udp_ports_.clear();
  connections_.remove_if(
      [&](const Connection& one) { return timeout.count() == 0 || one.replied(); });
  if (!idle()) {
    deadline_ = loop_.after(timeout, [this] { connections_.clear(); });
  }
}

bool Forwarder::idle() const {
  return connections_.empty();
}

void Forwarder::set_accepting(bool accepting) {
  // A range may have thousands of listeners, and each connection comes here twice.
  if (listeners_.empty() || static_cast<bool>(listeners_.back().watch) == accepting) {
    return;
  }
  for (Listener& listener : listeners_) {
    if (!accepting) {
      listener.watch.reset();
    } else if (!listener.watch) {
      listener.watch =
          loop_.when_readable(listener.socket, [this, &listener] { accept(listener); });
    }
  }
}

void Forwarder::accept(const Listener& listener) {
  SocketAddress peer;
  socklen_t size = peer.size();
  Fd client(::accept4(listener.socket.get(), peer.get(), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client) {
    // The end of a connection frees descriptors, and resumes this.
    set_accepting(errno != EMFILE || idle());
    return;
  }
  if (is_loopback(peer.ip())) {
    avoid_pacing(client);
  }
  const auto connection =
      connections_.emplace(connections_.end(), *this, std::move(client), peer, listener.port);
  connection->start([this, connection] {
    connections_.erase(connection);
    set_accepting(true);
  });
  set_accepting(connections_.size() < most_connections());
}

}  // namespace hutch::netns
