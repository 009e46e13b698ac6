#pragma once

#include <string>
#include <string_view>

#include "base/io.hpp"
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
  /// `options` are those of an exec, a job or a shell.
  void apply_to(auto& options) const {
    add_variables_to(options.env);
    options.cwd = working_dir.value_or("");
    options.user = user.value_or("");
  }
};

/// An error in the value names the flag.
void declare_duration(CommandLine& line, const std::string& name, Timeout& target,
                      const std::string& help);
void declare_size(CommandLine& line, const std::string& name, std::uint64_t& target,
                  const std::string& help);
/// Each occurrence is NAME=VALUE, or a name alone for the empty value.
void declare_pairs(CommandLine& line, const std::string& names, SandboxConfig::Labels& target,
                   const std::string& help);
void declare_limits(CommandLine& line, SandboxUpdate& limits);

int parse_port_number(std::string_view text);

/// Those that were given replace the config's.
void apply_limits(const SandboxUpdate& limits, SandboxConfig& config);

/// "-" stands for `stream`, which must then be no terminal.
ArchiveFile archive_at(const std::string& path, int stream, std::string_view advice);

}  // namespace hutch::cli
