#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/sandbox_verbs.hpp"

namespace hutch::cli {

int exec(CommandLine& line) {
  CommandFlags flags;
  std::optional<std::string> timeout;
  flags.declare(line);
  line.option("--timeout", "DURATION", timeout, "Then kill the command and all that it started");
  const std::vector<std::string> operands = line.parse_until_command("ID COMMAND [ARG...]", 2);
  const auto command = operands.begin() + (operands[1] == "--" ? 2 : 1);

  sandbox::Variables variables;
  flags.add_variables_to(variables);
  sandbox::protocol::Exec request{.process = {.args = {command, operands.end()},
                                              .env = sandbox::to_checked_entries(variables),
                                              .cwd = flags.working_dir.value_or(""),
                                              .user = flags.user.value_or("")}};
  if (flags.terminal) {
    request.process.terminal = terminal_size();
  }
  if (!flags.detach) {
    request.wiring = {flags.interactive, true, Output::pipe};
  }
  if (timeout) {
    request.timeout = in_context("--timeout", [&] { return parse_duration(*timeout); });
  }

  sandbox::RemoteCommand started =
      sandbox::exec(sandbox::Store(line.global().root).find(operands.front()), request);
  return flags.detach ? 0 : attach(std::move(started), flags.terminal);
}

}  // namespace hutch::cli
