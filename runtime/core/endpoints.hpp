#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/network.hpp"
#include "netns/networks.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// The same in every store.
std::string built_in_network_id(std::string_view name);

NetworkEndpoint endpoint_of(const netns::Network& network, const netns::Member& member);
/// A built-in network comes first.
std::vector<NetworkEndpoint> endpoints_of(const StoreDirectory& store, const Record& record,
                                          const State& state);

}  // namespace hutch::sandbox
