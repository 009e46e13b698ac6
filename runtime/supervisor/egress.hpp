#pragma once

#include <map>
#include <optional>
#include <vector>

#include "netns/uplink.hpp"
#include "runtime/sandbox/state/log.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/supervisor/gateway_process.hpp"
#include "runtime/supervisor/memberships.hpp"

namespace hutch::sandbox {

/// Whether a gateway would be outside the sandbox's limits on memory and CPU. The cgroups of one
/// that was started with neither a network nor such a limit have no place for a gateway.
bool would_gateway_escape_limits(const Record& record);

/// A running sandbox's uplink, gateway and network log. The gateway starts with the first packet
/// for it, unless its certificate authority is needed sooner, so most starts do not wait for one.
class Egress {
 public:
  /// Writes the trust bundle, if the sandbox has one.
  Egress(EventLoop& loop, container::Reaper& reaper, const Store& store, const Directory& directory,
         const Record& record, const protocol::Start& start, Fd gateway_program,
         const Memberships& memberships);

  /// Enforces the policy of `record`, connects the sandbox the first time that `record` calls for
  /// it, and notes the route in `state`. Call it after the sandbox has joined its shared networks.
  void follow(const Record& record, const netns::Namespace& sandbox, State& state);

  /// Whether the gateway has yet to cut the connections that the last policy forbids.
  [[nodiscard]] bool is_enforcing() const { return gateway_ && gateway_->is_enforcing(); }

  /// Call it when the sandbox has ended. Unless it `was_killed`, what it sent is still delivered.
  void close(bool was_killed);
  [[nodiscard]] bool is_closed() const { return !gateway_ || !gateway_->is_running(); }

 private:
  void connect(const Settings& settings, const netns::Namespace& sandbox, State& state);
  void watch_logs();
  void hand_over_sockets();
  void refuse_connections();
  void log(NetworkEvent event);
  void log_packet(const netns::PacketLog& source);

  EventLoop& loop_;
  container::Reaper& reaper_;
  const Memberships& memberships_;
  netns::Vaults vaults_;
  LogWriter log_;
  Fd gateway_program_;
  GatewayProcess::Options gateway_options_;

  std::optional<netns::Uplink> uplink_;
  std::vector<Fd> sockets_;
  std::optional<GatewayProcess> gateway_;
  std::vector<EventLoop::Watch> socket_watches_;
  /// A log that has failed keeps its entry, without a watch.
  std::map<const netns::PacketLog*, EventLoop::Watch> log_watches_;
};

}  // namespace hutch::sandbox
