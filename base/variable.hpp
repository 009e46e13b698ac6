#pragma once

#include <string>

namespace hutch {

/// Returns an environment variable, or an empty string if it is not set.
std::string variable(const std::string& name);
/// Like `variable`, but returns an empty string in a setuid program.
std::string secure_variable(const char* name);

}  // namespace hutch
