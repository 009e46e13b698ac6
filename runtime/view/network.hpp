#pragma once

#include <vector>

#include "base/json.hpp"
#include "hutch/networks.hpp"
#include "runtime/view/filters.hpp"

namespace hutch::view {

/// The object of `docker network inspect`.
Json inspect(const NetworkInfo& network);

Filters network_filters();
/// By name, and without their members.
std::vector<NetworkInfo> list_networks(const NetworkStore& store, const Filters& filters);

}  // namespace hutch::view
