#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// A parsed template. The names are those of Go's documentation.
namespace hutch::view {

struct Term;
/// A function and its arguments, or a single value.
using Command = std::vector<Term>;

struct Pipeline {
  /// The slots of the variables that it declares or assigns.
  std::vector<std::size_t> variables;
  std::vector<Command> commands;
};

// NOLINTNEXTLINE(bugprone-exception-escape): making a null Json cannot throw.
struct Term {
  enum class Kind { constant, dot, variable, function, pipeline };

  Kind kind = Kind::dot;
  Json constant;
  std::size_t slot = 0;
  std::string function;
  Pipeline pipeline;
  /// The ".A.B" that follows it.
  std::vector<std::string> fields;
};

struct Node {
  enum class Kind { text, action, if_block, with_block, range_block, break_loop, continue_loop };

  Kind kind = Kind::text;
  /// For all but `text`, this is the action's source, which errors show.
  std::string text;
  Pipeline pipeline;
  std::vector<Node> body;
  std::vector<Node> otherwise;
};

struct TemplateTree {
  std::vector<Node> nodes;
  /// Each declaration of a variable has a slot of its own. The first is that of `$`.
  std::size_t slots = 1;
};

TemplateTree parse_template(std::string_view text);

}  // namespace hutch::view
