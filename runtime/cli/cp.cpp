#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

struct Operand {
  /// `std::nullopt` for a path of the host.
  std::optional<std::string> sandbox;
  std::string path;
};

/// A path of the host can hold a colon if it starts with "/", "./" or "../".
Operand parse_operand(const std::string& text) {
  const Cut parts = cut(text, ':');
  if (!parts.after || text.starts_with('/') || text.starts_with("./") || text.starts_with("../")) {
    return {std::nullopt, text};
  }
  return {std::string(parts.before), std::string(*parts.after)};
}

}  // namespace

int cp(CommandLine& line) {
  bool follow_link = false;
  bool keep_owners = false;
  line.flag("-a,--archive", keep_owners, "Keep the source's uids and gids");
  line.flag("-L,--follow-link", follow_link, "If the source is a link, copy what it leads to");
  line.footer(
      "One side is ID:PATH. 'DIR/.' stands for a directory's contents, and '-' for a tar\n"
      "on stdin or stdout.");
  const std::vector<std::string> operands = line.parse("SOURCE DESTINATION", 2, 2);
  const Operand from = parse_operand(operands[0]);
  const Operand to = parse_operand(operands[1]);
  if (from.sandbox.has_value() == to.sandbox.has_value()) {
    fail(ErrorCode::invalid_argument, "exactly one side must be ID:PATH; see 'hutch cp --help'");
  }

  const Sandbox sandbox = find_sandbox(line, from.sandbox ? *from.sandbox : *to.sandbox);
  if (to.sandbox && from.path == "-") {
    unwrap(sandbox.copy_tar_in(STDIN_FILENO, to.path, keep_owners));
  } else if (to.sandbox) {
    unwrap(sandbox.copy_in(from.path, to.path, follow_link, keep_owners));
  } else if (to.path != "-") {
    unwrap(sandbox.copy_out(from.path, to.path, follow_link, keep_owners));
  } else if (::isatty(STDOUT_FILENO) == 1) {
    fail(ErrorCode::invalid_argument, "a tar is not for a terminal; redirect stdout");
  } else {
    unwrap(sandbox.copy_tar_out(from.path, STDOUT_FILENO, follow_link));
  }
  return 0;
}

}  // namespace hutch::cli
