#pragma once

#include "base/json.hpp"
#include "hutch/networks.hpp"

namespace hutch::view {

/// The object of `docker network inspect`.
Json inspect(const NetworkInfo& network);

}  // namespace hutch::view
