#include "base/id_tools.hpp"

#include <unistd.h>

#include <fmt/core.h>

namespace hutch {

std::optional<std::string> find_id_tool(std::string_view name) {
  // A supervisor has no PATH, and every helper must come to the same answer.
  for (const char* directory : {"/usr/bin", "/bin", "/usr/local/bin", "/run/wrappers/bin"}) {
    if (std::string path = fmt::format("{}/{}", directory, name);
        ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

std::vector<std::string> id_tool_command(const std::string& tool, pid_t pid, const IdMap& map) {
  std::vector<std::string> argv = {tool, std::to_string(pid)};
  for (const IdExtent& extent : map) {
    for (const uid_t number : {extent.inside, extent.outside, extent.count}) {
      argv.push_back(std::to_string(number));
    }
  }
  return argv;
}

}  // namespace hutch
