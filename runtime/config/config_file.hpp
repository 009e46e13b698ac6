#pragma once

#include <string>
#include <string_view>

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// Sets the fields that YAML or JSON text names. Errors begin with the line at fault. Relative
/// paths of the host are taken from `directory`.
void apply_config_text(std::string_view text, const std::string& directory, SandboxConfig& config);

void apply_config_file(const std::string& path, SandboxConfig& config);

}  // namespace hutch::sandbox
