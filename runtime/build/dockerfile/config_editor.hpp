#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "images/image.hpp"
#include "runtime/build/dockerfile/budget.hpp"
#include "runtime/build/dockerfile/expander.hpp"
#include "runtime/build/dockerfile/syntax.hpp"

namespace hutch::dockerfile {

/// Applies the instructions that change an image's config: CMD, ENTRYPOINT, ENV, EXPOSE,
/// HEALTHCHECK, LABEL, ONBUILD, SHELL, STOPSIGNAL, USER, VOLUME and WORKDIR.
class ConfigEditor {
 public:
  ConfigEditor(images::RunConfig config, char escape, Budget& budget);

  /// Returns the text for the image's history, which is empty for ONBUILD.
  std::string apply(const Instruction& instruction);

  void set_env(const std::string& name, const std::string& value);
  /// For ARG: sets a variable that the config does not keep. An ENV instruction wins over it.
  void set_argument(const std::string& name, const std::string& value);
  /// For a stage that starts from another: takes over its arguments.
  void inherit_variables(const ConfigEditor& parent);

  [[nodiscard]] const Variables& variables() const { return variables_; }
  [[nodiscard]] Expander expander() const { return {variables_, escape_, budget_}; }
  [[nodiscard]] const std::string& user() const { return config_.user; }
  /// Resolves a path against the working directory.
  [[nodiscard]] std::string absolute(std::string_view path) const;
  /// Returns the command that runs `script` in the image's shell.
  [[nodiscard]] Words in_shell(std::string_view script) const;

  [[nodiscard]] images::RunConfig config() const;

 private:
  // Each returns what follows the keyword in the history.
  std::string apply_command(const Instruction& instruction);
  std::string apply_env(const Instruction& instruction);
  std::string apply_expose(const Instruction& instruction);
  std::string apply_healthcheck(const Instruction& instruction);
  std::string apply_label(const Instruction& instruction);
  std::string apply_shell(const Instruction& instruction);
  std::string apply_stop_signal(const Instruction& instruction);
  std::string apply_user(const Instruction& instruction);
  std::string apply_volume(const Instruction& instruction);
  std::string apply_workdir(const Instruction& instruction);

  images::RunConfig config_;
  char escape_;
  Budget& budget_;

  Variables variables_;
  /// Where each name is in `config_.env`.
  std::map<std::string, std::size_t> env_positions_;
  std::set<std::string> set_by_env_;
  /// `config_` gets these two at the end.
  std::set<std::string> ports_;
  std::set<std::string> volumes_;
  /// An ENTRYPOINT drops the Cmd, unless an earlier instruction has set that.
  bool has_set_cmd_ = false;
};

/// Throws for a label that only Hutch may set.
void set_label(images::RunConfig& config, const std::string& name, const std::string& value);

/// For `commit --change` and `import --change`.
void apply_changes(const std::vector<std::string>& changes, images::RunConfig& config);

}  // namespace hutch::dockerfile
