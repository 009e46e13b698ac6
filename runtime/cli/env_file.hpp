#pragma once

#include <string_view>

#include "runtime/config/settings.hpp"

namespace hutch::sandbox {

/// NAME=VALUE, or NAME alone for the caller's own value, if it has one.
void apply_env_entry(std::string_view entry, Variables& variables);

/// As Docker reads it: an entry or a # comment on each line, and values taken as they stand, quotes
/// and all. Errors begin with the line at fault.
void apply_env_file(std::string_view bytes, Variables& variables);

}  // namespace hutch::sandbox
