#pragma once

#include <filesystem>

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// Makes each relative path of the host start at `directory`, which is absolute.
void make_paths_absolute(const std::filesystem::path& directory, SandboxConfig& config);

}  // namespace hutch::sandbox
