#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hutch/config.hpp"
#include "hutch/state.hpp"
#include "runtime/cli/command_line.hpp"
#include "runtime/cli/flags.hpp"

namespace hutch::cli {

/// The flags and operands of `run` and `create` that make up a config. A flag wins over --config
/// wherever that stands on the line, and adds to its lists.
class ConfigFlags {
 public:
  explicit ConfigFlags(CommandLine& line);

  /// Parses the line, which must have all its other flags by now.
  SandboxConfig parse();

 private:
  template <class Field>
  void option(const char* names, const char* value_name, Field SandboxConfig::*field,
              const char* help);
  void flag(const char* names, bool SandboxConfig::*field, const char* help);
  void declare_container();
  void declare_process();
  void declare_network();
  void declare_session();
  void declare_service();
  void apply_edits(SandboxConfig& config) const;

  CommandLine& line_;
  std::optional<std::string> file_;
  CommandFlags command_;
  SandboxUpdate limits_;
  std::vector<std::function<void(SandboxConfig&)>> edits_;
};

}  // namespace hutch::cli
