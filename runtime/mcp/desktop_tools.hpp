#pragma once

#include <vector>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/tool.hpp"

namespace hutch::mcp {

/// The tools for a sandbox that has a desktop, which must outlive them.
std::vector<Tool> desktop_tools(const Sandbox& sandbox);

}  // namespace hutch::mcp
