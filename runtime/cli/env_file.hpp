#pragma once

#include <string_view>

#include "hutch/config.hpp"

namespace hutch::cli {

/// NAME=VALUE, or NAME alone for the caller's own value, if it has one.
void apply_env_entry(std::string_view entry, SandboxConfig::Variables& variables);
/// NAME=VALUE, or NAME alone for the empty value.
void apply_label_entry(std::string_view entry, SandboxConfig::Labels& labels);

/// As Docker reads it: an entry or a # comment on each line, and values taken as they stand, quotes
/// and all. Errors begin with the line at fault.
void apply_env_file(std::string_view bytes, SandboxConfig::Variables& variables);
/// The same format, except that a name alone has the empty value.
void apply_label_file(std::string_view bytes, SandboxConfig::Labels& labels);

}  // namespace hutch::cli
