#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/cli/command_line.hpp"
#include "runtime/config/limits.hpp"
#include "runtime/config/settings.hpp"

// Flags that several verbs share.
namespace hutch::cli {

/// -d, -i, -t, -e, --env-file, -w and -u
struct CommandFlags {
  bool detach = false;
  bool interactive = false;
  bool terminal = false;
  std::vector<std::string> env;
  std::vector<std::string> env_files;
  std::optional<std::string> working_dir;
  std::optional<std::string> user;

  void declare(CommandLine& line);
  /// -e wins over a file.
  void add_variables_to(sandbox::Variables& variables) const;
};

/// --root wins over the config's, and each --image-store goes before its stores.
void apply_stores(const GlobalOptions& global, SandboxConfig& config);

void declare_limits(CommandLine& line, sandbox::LimitRequest& limits);

}  // namespace hutch::cli
