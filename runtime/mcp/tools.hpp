#pragma once

#include <string>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/server.hpp"

namespace hutch::mcp {

/// The tools that work in this sandbox, which must outlive them. None takes a path of the host or
/// the name of a sandbox.
Service service_for(const Sandbox& sandbox, std::string version);

}  // namespace hutch::mcp
