#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::agent {

/// How a sandbox's files and workspace differ from a snapshot, or else from its image. By path.
std::vector<FileChange> diff(const sandbox::Handle& sandbox,
                             const std::optional<std::string>& snapshot);

}  // namespace hutch::agent
