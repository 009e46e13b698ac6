#pragma once

#include <mutex>

#include "base/channel.hpp"
#include "hutch/network.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/policy/secret.hpp"

namespace hutch::netns {

/// Sends the gateway's requests to its supervisor. It is thread-safe.
class SupervisorClient {
 public:
  explicit SupervisorClient(Channel channel) : channel_(std::move(channel)) {}

  /// Returns once the event is in the log.
  void report(const NetworkEvent& event);
  /// Returns the vault's current secrets. A vault that has been removed has none.
  Secrets read_vault(const std::string& vault);
  protocol::Members find_members(const protocol::FindMembers& question);

 private:
  std::mutex mutex_;
  Channel channel_;
};

}  // namespace hutch::netns
