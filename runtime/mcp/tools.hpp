#pragma once

#include <functional>
#include <string>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/context.hpp"
#include "runtime/mcp/server.hpp"

namespace hutch::mcp {

/// The tools that work in one sandbox, which must outlive them. It is asked for when they are first
/// needed. None takes a path of the host or the name of a sandbox.
Service service_for(std::function<const Sandbox&()> sandbox, const Policy& policy,
                    std::string version);

}  // namespace hutch::mcp
