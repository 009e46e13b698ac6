#pragma once

#include <string>

namespace hutch {

/// Returns an environment variable, or an empty string if it is not set.
std::string variable(const std::string& name);

}  // namespace hutch
