#include "runtime/cli/agent_verbs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/mcp.hpp"
#include "runtime/cli/network_verbs.hpp"

namespace hutch::cli {

std::span<const Verb> agent_verbs() {
  static const std::initializer_list<Verb> verbs = {
      {"fork", "Start a new session from a sandbox's files and workspace", fork},
      {"snapshot", "Keep a sandbox's files under a name, and go back to them", nullptr,
       snapshot_verbs},
      {"diff", "Show which files a sandbox has changed", diff},
      {"upload", "Attach files to a session, read-only", upload},
      {"artifact", "Keep and fetch the files that sessions deliver", nullptr, artifact_verbs},
      {"workspace", "List, read and delete the workspaces of sessions", nullptr, workspace_verbs},
      {"memory-store", "Manage the directories that sessions share", nullptr, memory_store_verbs},
      {"vault", "Keep secrets that sandboxes use without seeing them", nullptr, vault_verbs},
      {"net-log", "Show a sandbox's connections, and the rule that decided on each", net_log},
      {"mcp", "Give an agent one sandbox, as an MCP server on stdio", serve_mcp}};
  return verbs;
}

std::string brief_time(const std::string& time) {
  return fmt::format("{}Z", cut(time, '.').before);
}

std::string describe(const FileChange& change) {
  return fmt::format("{} {}", static_cast<char>(change.kind), printable(change.path));
}

}  // namespace hutch::cli
