#pragma once

#include "base/json.hpp"
#include "hutch/volumes.hpp"

namespace hutch::view {

/// Docker's object for a volume.
Json inspect(const VolumeInfo& volume);

}  // namespace hutch::view
