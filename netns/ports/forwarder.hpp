#pragma once

#include <list>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/event_loop.hpp"
#include "netns/ip.hpp"
#include "netns/kernel/namespace.hpp"
#include "netns/kernel/veth.hpp"
#include "netns/ports/inner_dialer.hpp"
#include "netns/ports/port.hpp"
#include "netns/ports/udp_forwarder.hpp"
#include "netns/relay/watchdog.hpp"

namespace hutch::netns {

/// Owns a sandbox's published ports on the host, and carries their connections into it.
class Forwarder {
 public:
  /// Binds the ports at once, so that one in use is an error before anything else has started.
  Forwarder(EventLoop& loop, std::span<const Port> ports);
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  ~Forwarder();

  /// Binds one more port, which `start` then serves. Returns it with its host port filled in.
  Port add(Port port);
  /// Frees a port that `ports` lists, and resets its connections.
  void remove(const Port& port);

  /// The host ports are filled in.
  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }

  /// Connections go to the veth's address if there is one. Those that it refuses go to the
  /// sandbox's loopback, or else to the address that its server has bound.
  void start(Namespace sandbox, std::optional<Link> link);

  /// Frees the ports. Replies that the sandbox has already sent get `timeout` to be read, and the
  /// connections of any that are not are reset.
  void stop(std::chrono::milliseconds timeout);
  [[nodiscard]] bool idle() const;
  /// Whether a datagram has come in since the last call.
  [[nodiscard]] bool take_activity() { return std::exchange(has_new_datagram_, false); }

 private:
  class Connection;
  struct Listener {
    Port port;
    Fd socket;
    EventLoop::Watch watch;
  };

  void set_accepting(bool accepting);
  void accept(const Listener& listener);

  EventLoop& loop_;
  std::vector<Port> ports_;
  std::optional<Namespace> sandbox_;
  std::list<Listener> listeners_;
  std::list<UdpForwarder> udp_ports_;
  std::optional<Link> link_;
  std::optional<InnerDialer> dialer_;
  /// By the sandbox's port, where a server was last found that is not on 127.0.0.1.
  std::map<std::uint16_t, Ip> bound_addresses_;
  std::optional<Watchdog> watchdog_;
  EventLoop::Watch watchdog_watch_;
  std::list<Connection> connections_;
  bool stopped_ = false;
  bool has_new_datagram_ = false;
  EventLoop::Watch deadline_;
};

}  // namespace hutch::netns
