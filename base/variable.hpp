#pragma once

#include <string>

namespace hutch {

/// Of this process's environment. Empty if it is not set.
std::string variable(const std::string& name);

}  // namespace hutch
