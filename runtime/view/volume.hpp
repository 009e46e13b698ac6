#pragma once

#include <vector>

#include "base/json.hpp"
#include "hutch/volumes.hpp"
#include "runtime/view/filters.hpp"

namespace hutch::view {

/// Docker's object for a volume.
Json inspect(const VolumeInfo& volume);

Filters volume_filters();
/// By name.
std::vector<VolumeInfo> list_volumes(const VolumeStore& store, const Filters& filters);

}  // namespace hutch::view
