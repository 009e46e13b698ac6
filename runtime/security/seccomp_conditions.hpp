#pragma once

#include <span>

#include "runtime/security/seccomp_filter.hpp"

namespace hutch::security {

/// Code that returns `action` if every condition holds, and otherwise runs off its end. Where
/// arguments are not `wide`, only their lower 32 bits count.
SeccompFilter compile_conditions(std::span<const spec::SeccompCondition> conditions,
                                 spec::SeccompAction action, bool wide);

}  // namespace hutch::security
