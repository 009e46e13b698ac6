#pragma once

#include <string>

#include "runtime/copy/side.hpp"

namespace hutch::copy {

/// For a process that is root in a container's mount namespace. Gives up every capability that a
/// copy does not need, and returns the side on which new files belong to `user`.
Side confine_to_container(const std::string& user);

}  // namespace hutch::copy
