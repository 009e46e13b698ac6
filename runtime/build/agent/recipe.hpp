#pragma once

#include "runtime/config/build_steps.hpp"

namespace hutch::sandbox {

inline constexpr const char* agent_image = "hutch:agent";
inline constexpr const char* agent_base = "hutch:base";

/// What makes the one of the other.
Environment agent_recipe();

}  // namespace hutch::sandbox
