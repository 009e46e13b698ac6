#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "hutch/config.hpp"

// Reads a config file, and lets flags override what it says.
namespace hutch::sandbox {

/// Sets the fields that YAML or JSON text names. Errors begin with the line at fault. Relative
/// paths of the host are taken from `directory`.
void apply_config_text(std::string_view text, const std::string& directory, SandboxConfig& config);

void apply_config_file(const std::string& path, SandboxConfig& config);

/// Makes each relative path of the host start at `directory`, which is absolute.
void make_paths_absolute(const std::filesystem::path& directory, SandboxConfig& config);

/// See `hutch::without_conflicts`.
void drop_conflicts(const SandboxConfig& additions, SandboxConfig& config);

}  // namespace hutch::sandbox
