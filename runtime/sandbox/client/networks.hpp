#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"

// What a client gives a supervisor for its sandbox's networks.
namespace hutch::sandbox {

Fd open_gateway_program();
/// Returns our variables that name the host's certificate authorities.
std::vector<std::string> gateway_environment();

/// Starts the helper of `BridgeAccess`, and returns the channel to it. Returns an empty `Fd` if the
/// supervisor will stay in our user namespace, and so needs none.
Fd start_bridge_helper();

/// A running sandbox has gained or lost its interface when this returns.
void change_membership(const Handle& sandbox, const MembershipChange& change);

/// Returns `std::nullopt` if the change needs no more than an `Update`, which older supervisors
/// know too. Throws if it allows package managers that have no hosts.
std::optional<protocol::ChangeNetwork> plan_network_change(const Handle& sandbox,
                                                           const Change& change);
/// Returns false if the sandbox is not running, or stops before it answers.
bool try_change_network(const Handle& sandbox, const protocol::ChangeNetwork& request);

}  // namespace hutch::sandbox
