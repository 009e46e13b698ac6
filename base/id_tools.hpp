#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/privilege.hpp"

// newuidmap and newgidmap, which alone can give a user's namespace their subordinate ids.
namespace hutch {

std::optional<std::string> find_id_tool(std::string_view name);
std::vector<std::string> id_tool_command(const std::string& tool, pid_t pid, const IdMap& map);

}  // namespace hutch
