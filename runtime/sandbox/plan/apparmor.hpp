#pragma once

#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// If the sandbox's seccomp profile may let it create user namespaces, keeps AppArmor from refusing
/// them. This changes the calling process, whose children the sandbox's processes must be.
void allow_own_user_namespaces(const Record& record);

}  // namespace hutch::sandbox
