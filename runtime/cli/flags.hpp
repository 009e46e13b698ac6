#pragma once

#include <string>
#include <string_view>

#include "hutch/config.hpp"
#include "hutch/images.hpp"
#include "hutch/state.hpp"
#include "runtime/cli/command_line.hpp"

// Flags that several verbs share.
namespace hutch::cli {

/// -e, --env-file, -w and -u
struct CommandFlags {
  Words env;
  Words env_files;
  std::optional<std::string> working_dir;
  std::optional<std::string> user;

  void declare(CommandLine& line);
  /// -e wins over a file.
  void add_variables_to(SandboxConfig::Variables& variables) const;
};

void declare_limits(CommandLine& line, SandboxUpdate& limits);

int parse_port_number(std::string_view text);

/// Those that were given replace the config's.
void apply_limits(const SandboxUpdate& limits, SandboxConfig& config);

/// "-" stands for `stream`, which must then be no terminal.
ArchiveFile archive_at(const std::string& path, int stream, std::string_view advice);

}  // namespace hutch::cli
