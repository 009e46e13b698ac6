#pragma once

#include <filesystem>

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// Makes each relative path of the host start at `directory`, which is absolute.
void anchor_paths(const std::filesystem::path& directory, SandboxConfig& config);

}  // namespace hutch::sandbox
