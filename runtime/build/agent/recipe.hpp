#pragma once

#include "runtime/config/build_steps.hpp"

namespace hutch::build {

inline constexpr const char* agent_image = "hutch:agent";
inline constexpr const char* agent_base = "hutch:base";

/// Returns the steps that turn `agent_base` into `agent_image`.
sandbox::Environment agent_recipe();

}  // namespace hutch::build
