#pragma once

#include <string>

#include "runtime/copy/side.hpp"

namespace hutch::copy {

/// Drops every capability that a copy does not need, and returns the side on which new files belong
/// to `user`. The caller must be root in the container's mount namespace.
Side confine_to_container(const std::string& user);

}  // namespace hutch::copy
