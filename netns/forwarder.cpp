#include "netns/forwarder.hpp"

#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/relay.hpp"
#include "netns/socket_address.hpp"

namespace hutch::netns {
namespace {

using namespace std::chrono_literals;

/// Longer than the first retry of a lost SYN. Only a firewall on the host makes us wait this long.
constexpr auto veth_patience = 1500ms;

Fd open_socket(int family) {
  return Fd(
      check(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket"));
}

template <class T>
void set_option(BorrowedFd socket, int level, int option, const T& value) {
  check(::setsockopt(socket.get(), level, option, &value, sizeof value), "set up a socket");
}

Fd listen_on(const Port& port) {
  const SocketAddress address(port.address, port.host);
  Fd socket = open_socket(address.family());
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) {
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  }
  if (::bind(socket.get(), address.get(), address.size()) < 0 ||
      ::listen(socket.get(), SOMAXCONN) < 0) {
    const int error_number = errno;
    throw with_advice(system_error(error_number, fmt::format("publish {}", port.endpoint())),
                      "choose another, or host port 0 for any free one");
  }
  return socket;
}

/// Each takes five descriptors, and half of all must stay free for exec and copy.
std::size_t most_connections() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(descriptors.rlim_cur / 10, 4096);
}

}  // namespace

class Forwarder::Connection {
 public:
  Connection(Forwarder& owner, Fd client, std::uint16_t guest_port)
      : owner_(owner), client_(std::move(client)), guest_port_(guest_port) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    // A plain close would pass for the end of a whole reply.
    if (!replied()) {
      const linger reset{.l_onoff = 1};
      ::setsockopt(client_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    }
  }

  [[nodiscard]] bool replied() const { return outward_ && outward_->delivered(); }

  /// Calls `on_end` once, when it may be destroyed.
  void start(std::function<void()> on_end) {
    on_end_ = std::move(on_end);
    next_ = owner_.link_ ? Route::veth : Route::loopback;
    try_next_route();
  }

 private:
  enum class Route { veth, loopback, loopback_v6, none };

  void try_next_route() {
    while (next_ != Route::none) {
      const Route route = std::exchange(next_, static_cast<Route>(static_cast<int>(next_) + 1));
      try {
        return dial(route);
      } catch (const std::exception&) {
        continue;
      }
    }
    end();
  }

  void dial(Route route) {
    stop_waiting();
    const char* loopback = route == Route::loopback ? "127.0.0.1" : "::1";
    const SocketAddress address(route == Route::veth ? owner_.link_->address : loopback,
                                guest_port_);
    if (route == Route::veth) {
      server_ = open_socket(address.family());
      // If the sandbox has deleted the veth, its address must not lead anywhere else.
      set_option(server_, SOL_SOCKET, SO_BINDTOIFINDEX, owner_.link_->index);
      deadline_ = owner_.loop_.after(veth_patience, [this] { try_next_route(); });
    } else {
      owner_.sandbox_->visit([&] { server_ = open_socket(address.family()); });
    }
    if (::connect(server_.get(), address.get(), address.size()) < 0 && errno != EINPROGRESS) {
      fail_errno("connect");
    }
    connected_ = owner_.loop_.when_writable(server_, [this] { finish_dialing(); });
  }

  void finish_dialing() {
    stop_waiting();
    int error_number = 0;
    socklen_t size = sizeof error_number;
    if (::getsockopt(server_.get(), SOL_SOCKET, SO_ERROR, &error_number, &size) < 0 ||
        error_number != 0) {
      return try_next_route();
    }
    try {
      start_relays();
    } catch (const Error&) {
      end();
    }
  }

  void start_relays() {
    set_option(client_, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(server_, IPPROTO_TCP, TCP_NODELAY, 1);
    const Relay::Options options{.on_delivered = [this] {
      if (replied() && (inward_->delivered() || owner_.stopped_)) {
        end();
      }
    }};
    inward_.emplace(owner_.loop_, duplicate(client_), duplicate(server_), options);
    outward_.emplace(owner_.loop_, std::move(server_), duplicate(client_), options);
  }

  void stop_waiting() {
    connected_.reset();
    deadline_.reset();
  }

  void end() { owner_.loop_.defer(std::move(on_end_)); }

  Forwarder& owner_;
  Fd client_;
  Fd server_;
  std::uint16_t guest_port_;
  Route next_ = Route::none;
  std::function<void()> on_end_;
  EventLoop::Watch connected_;
  EventLoop::Watch deadline_;
  std::optional<Relay> inward_;
  std::optional<Relay> outward_;
};

Forwarder::Forwarder(EventLoop& loop, std::span<const Port> ports) : loop_(loop) {
  for (const Port& port : ports) {
    add(port);
  }
}

Port Forwarder::add(const Port& port) {
  Listener& listener = listeners_.emplace_back(Listener{port, listen_on(port)});
  listener.port.host = SocketAddress::port_of(listener.socket);
  return listener.port;
}

Forwarder::~Forwarder() = default;

std::vector<Port> Forwarder::ports() const {
  std::vector<Port> ports;
  std::ranges::transform(listeners_, std::back_inserter(ports), &Listener::port);
  return ports;
}

void Forwarder::start(Namespace sandbox, std::optional<Link> link) {
  sandbox_ = std::move(sandbox);
  link_ = std::move(link);
  set_accepting(true);
}

void Forwarder::stop(std::chrono::milliseconds patience) {
  stopped_ = true;
  listeners_.clear();
  connections_.remove_if(
      [&](const Connection& one) { return patience.count() == 0 || one.replied(); });
  if (!idle()) {
    deadline_ = loop_.after(patience, [this] { connections_.clear(); });
  }
}

bool Forwarder::idle() const {
  return connections_.empty();
}

void Forwarder::set_accepting(bool accepting) {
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
  Fd client(::accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client) {
    // The end of a connection frees descriptors, and resumes this.
    set_accepting(errno != EMFILE || idle());
    return;
  }
  const auto connection =
      connections_.emplace(connections_.end(), *this, std::move(client), listener.port.guest);
  connection->start([this, connection] {
    connections_.erase(connection);
    set_accepting(true);
  });
  set_accepting(connections_.size() < most_connections());
}

}  // namespace hutch::netns
