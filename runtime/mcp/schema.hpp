#pragma once

#include <nlohmann/json_fwd.hpp>

#include "runtime/mcp/tool.hpp"

// Tools, arguments and answers in MCP's JSON.
namespace hutch::mcp {

nlohmann::json describe(const Tool& tool);

/// Holds an object to the schema that `describe` gives, and fills in the fallbacks.
Arguments read_arguments(const Tool& tool, const nlohmann::json& given);

nlohmann::json encode(const Answer& answer);

}  // namespace hutch::mcp
