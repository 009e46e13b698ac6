#pragma once

#include <string>

#include "base/store_directory.hpp"

namespace hutch::build {

/// Adds an event such as "pull" to the journal. As in Docker, the id stands in for a missing name.
void record_image_event(const StoreDirectory& store, const std::string& action,
                        const std::string& id, const std::string& name = {});

}  // namespace hutch::build
