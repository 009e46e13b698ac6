#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/privilege.hpp"

// Only newuidmap and newgidmap can map a user's subordinate ids into a namespace.
namespace hutch {

std::optional<std::string> find_id_tool(std::string_view name);
std::vector<std::string> id_tool_command(const std::string& tool, pid_t pid, const IdMap& map);

}  // namespace hutch
