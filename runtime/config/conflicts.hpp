#pragma once

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// See `hutch::without_conflicts`.
void drop_conflicts(const SandboxConfig& additions, SandboxConfig& config);

}  // namespace hutch::sandbox
