#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/tool.hpp"

namespace hutch::mcp {

/// Each command gets a new shell, so none can block the next, and a timeout ends exactly what it
/// started. The directory and the exported variables are carried from one to the next.
class Shell {
 public:
  explicit Shell(const Sandbox& sandbox);

  ToolResult run(const std::string& command, std::chrono::seconds timeout);

  [[nodiscard]] const std::string& directory() const { return directory_; }
  /// A relative path starts at `directory`, and a leading ~ or ~USER is a home, as in a shell.
  [[nodiscard]] std::string absolute(const std::string& path) const;

 private:
  bool save_state(std::string_view report);
  /// Returns the prefix unchanged if there is no such user.
  [[nodiscard]] std::string expand(std::string_view tilde_prefix) const;

  const Sandbox& sandbox_;
  std::string directory_;
  /// $HOME as the last command left it, or empty.
  std::string home_;
  /// The last output of `export -p`. Until there is one, the sandbox's own variables apply.
  std::optional<std::string> exports_;
};

}  // namespace hutch::mcp
