#pragma once

#include <optional>

#include "base/channel.hpp"
#include "netns/kernel/bridge.hpp"

namespace hutch::sandbox {

/// Does what needs privileges over both a bridge and a sandbox.
///
/// Rootless, a bridge belongs to the user namespace of the supervisor that made it, and every other
/// supervisor is in a sibling of that. Only a process outside them all has privileges over both. So
/// a client starts a helper there, which lasts as long as the supervisor keeps its channel.
class BridgeAccess {
 public:
  void use_helper(Fd channel) { helper_.emplace(std::move(channel), "the helper for networks"); }

  [[nodiscard]] std::optional<netns::Namespace> try_open(const netns::BridgeHolder& holder) const;
  void plug(const netns::Namespace& bridge, const netns::Namespace& sandbox,
            const netns::BridgePort& port) const;
  void unplug(const netns::Namespace& bridge, const netns::BridgePort& port) const;

 private:
  [[nodiscard]] Message await_answer() const;

  std::optional<Channel> helper_;
};

/// The work of that helper. Returns when the supervisor has closed the channel.
void serve_bridges(const Channel& supervisor);

}  // namespace hutch::sandbox
