#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "images/image.hpp"
#include "runtime/build/dockerfile/budget.hpp"
#include "runtime/build/dockerfile/config_editor.hpp"
#include "runtime/build/dockerfile/expander.hpp"
#include "runtime/build/dockerfile/run_mounts.hpp"
#include "runtime/build/dockerfile/step.hpp"
#include "runtime/build/dockerfile/syntax.hpp"

namespace hutch::dockerfile {

/// What all the stages of a build share.
struct GlobalScope {
  std::map<std::string, std::string> build_args;
  /// The platform arguments, and those before the first FROM. A stage sees only what it declares.
  Variables variables{};
  char escape = '\\';
  Budget budget{};

  /// Applies an ARG that comes before the first FROM.
  void declare(const Instruction& instruction);
};

/// Returns the names that an ARG declares.
Words declared_names(const Instruction& instruction, char escape);
/// Whether RUN gets this argument even if no ARG declares it.
bool is_proxy_argument(std::string_view name);

/// Turns the instructions of one stage into steps, in order.
class Interpreter {
 public:
  /// `config` and `author` are those of the stage's base.
  Interpreter(images::RunConfig config, std::string author, GlobalScope& global);

  /// For a stage that starts from another: takes over its arguments.
  void inherit(const Interpreter& parent);

  /// Takes any instruction but FROM. The step has no location yet.
  Step interpret(const Instruction& instruction, const StageFinder& find_stage);

  [[nodiscard]] images::RunConfig config() const { return editor_.config(); }
  [[nodiscard]] const std::string& author() const { return author_; }

 private:
  std::string declare(const Instruction& instruction);
  void plan_run(const Instruction& instruction, const StageFinder& find_stage, Step& step);
  void plan_copy(const Instruction& instruction, const StageFinder& find_stage, Step& step);
  [[nodiscard]] Words environment() const;
  [[nodiscard]] Words proxy_environment() const;
  [[nodiscard]] std::string describe_arguments() const;

  GlobalScope& global_;
  ConfigEditor editor_;
  std::string author_;
  /// The names that ARG has declared, but for proxies: in order, and as a set.
  Words arguments_;
  std::set<std::string> declared_;
};

}  // namespace hutch::dockerfile
