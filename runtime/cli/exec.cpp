#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {

int exec(CommandLine& line) {
  bool detach = false;
  bool interactive = false;
  bool terminal = false;
  CommandFlags flags;
  ExecOptions options;
  line.flag("-d,--detach", detach, "Leave the command running, and return at once");
  line.flag("-i,--interactive", interactive, "Give the command our stdin");
  line.flag("-t,--tty", terminal, "Give the command a terminal");
  flags.declare(line);
  AttachFlags attachment;
  attachment.declare_detach_keys(line);
  declare_duration(line, "--timeout", options.timeout,
                   "Then kill the command and all that it started");
  const std::vector<std::string> operands = line.parse_until_command("ID COMMAND [ARG...]", 2);
  const auto command = operands.begin() + (operands[1] == "--" ? 2 : 1);

  flags.apply_to(options);
  choose_streams(!detach, interactive, options);
  if (terminal) {
    options.tty = terminal_size();
  }
  const Process process =
      unwrap(find_sandbox(line, operands.front()).exec({command, operands.end()}, options));
  return detach ? 0 : join_command(process, terminal, attachment);
}

}  // namespace hutch::cli
