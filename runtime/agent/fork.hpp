#pragma once

#include <optional>
#include <string>

#include "runtime/sandbox/client/handle.hpp"

namespace hutch::agent {

/// Starts the session `name` with the settings, files and resources of `source`, as they are or as
/// a snapshot has them.
sandbox::Handle fork(const sandbox::Handle& source, const std::string& name,
                     const std::optional<std::string>& snapshot);

}  // namespace hutch::agent
