#pragma once

#include <string>

#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// Gives a sandbox another session id, and returns a handle that has it.
Handle rename(const Handle& sandbox, const std::string& name);

}  // namespace hutch::sandbox
