#pragma once

#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "base/event_loop.hpp"
#include "netns/direct_rules.hpp"
#include "netns/namespace.hpp"
#include "netns/open_connections.hpp"
#include "netns/packet_log.hpp"
#include "netns/port.hpp"

namespace hutch::netns {

/// Lets the kernel carry the connections that other hosts make to a sandbox's published ports.
///
/// The host's listener stays, and gets every connection that the kernel does not take. A port
/// becomes direct only once the relay has found a server on the veth's address, and goes back to
/// the relay when that stops working. So a start costs nothing, and no failure here is an error.
class DirectPorts {
 public:
  /// `sandbox` must outlive this.
  DirectPorts(EventLoop& loop, const Namespace& sandbox, Link link);
  DirectPorts(const DirectPorts&) = delete;
  DirectPorts& operator=(const DirectPorts&) = delete;
  ~DirectPorts() = default;

  /// Call it when a client has reached `port` at the host's `address`, and its server has accepted.
  void offer(const Port& port, const Ip& address);
  /// Resets the port's connections.
  void remove(const Port& port);
  /// Takes no more connections. Those with replies still to deliver after `timeout` are reset.
  void stop(std::chrono::milliseconds timeout);

  [[nodiscard]] bool is_draining() const { return static_cast<bool>(drain_timer_); }
  /// Returns false if a connection is open. Otherwise the next one goes to the relay. This is slow.
  [[nodiscard]] bool try_rest();
  /// Whether a connection has begun or ended since the last call.
  [[nodiscard]] bool take_activity() { return std::exchange(was_used_, false); }

 private:
  using Clock = std::chrono::steady_clock;

  /// Puts `ports_` into effect.
  void apply();
  void read_log();
  void stop_accepting();
  void drain(Clock::time_point deadline);
  /// Of the connections to `ports_`, these two consider those that pass `test`.
  [[nodiscard]] bool has_any(const ConnectionTest& test) const;
  void reset(const ConnectionTest& test) const;
  /// Calls `use` in the sandbox's namespace, with `test` narrowed in that way.
  void with_own(const ConnectionTest& test,
                const std::function<void(const ConnectionTest&)>& use) const;

  EventLoop& loop_;
  const Namespace& sandbox_;
  Link link_;
  std::vector<DirectPort> ports_;
  std::optional<PacketLog> log_;
  EventLoop::Watch log_watch_;
  /// Owns the rules.
  std::optional<Netlink> netfilter_;
  /// Offers are passed over until then.
  Clock::time_point resumes_at_;
  bool was_used_ = false;
  EventLoop::Watch drain_timer_;
};

}  // namespace hutch::netns
