#include "runtime/cli/mcp.hpp"
#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> agent_verbs() {
  static const std::initializer_list<Verb> verbs = {
      {"mcp", "Give an agent one sandbox, as an MCP server on stdio", serve_mcp}};
  return verbs;
}

}  // namespace hutch::cli
