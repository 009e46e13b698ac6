#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int shell_run(CommandLine& line) {
  std::string name = "default";
  bool interactive = false;
  ExecOptions options;
  ShellOptions start;
  CommandFlags flags;
  line.option("--name", "NAME", name, "The shell to use, if not 'default'");
  line.flag("-i,--interactive", interactive, "Give the command our stdin");
  declare_duration(line, "--timeout", options.timeout, "Then end the command, and keep the shell");
  flags.declare(line);
  line.option("--program", "SHELL", start.program, "Start this shell, and not bash or sh");
  line.footer(
      "The words of the command are joined with spaces. -e, -w, -u and --program say how a new\n"
      "shell starts.");
  const Words operands = line.parse_until_command("ID COMMAND [ARG...]", 2);

  flags.apply_to(start);
  choose_streams(true, interactive, options);
  const std::string command = join(std::span(operands).subspan(operands[1] == "--" ? 2 : 1), " ");
  const Shell shell = unwrap(find_sandbox(line, operands[0]).shell(name, start));
  return join_command(unwrap(shell.exec(command, options)), false, {});
}

struct ShellRow {
  std::string name;
  std::string directory;
};

Json describe(const ShellRow& shell) {
  return {{"name", shell.name}, {"directory", shell.directory}};
}

int shell_ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("ID", 1, 1);
  std::vector<ShellRow> rows;
  for (const Shell& shell : unwrap(find_sandbox(line, operands[0]).shells())) {
    rows.push_back({shell.name(), unwrap(shell.directory())});
  }
  listing.show(rows, {"NAME", "DIRECTORY"}, [](const ShellRow& one) -> Row {
    return {one.name, one.directory};
  });
  return 0;
}

int shell_rm(CommandLine& line) {
  const Words operands = line.parse("ID NAME...", 2, CommandLine::any_number);
  const std::vector<Shell> shells = unwrap(find_sandbox(line, operands[0]).shells());
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    const auto found = std::ranges::find(shells, name, &Shell::name);
    if (found == shells.end()) {
      fail(ErrorCode::not_found, "the sandbox has no shell {}", quote(name));
    }
    unwrap(found->remove());
    print_line(name);
  });
}

}  // namespace

std::span<const Verb> shell_verbs() {
  static constexpr std::array verbs = {
      Verb{"run", "Run a command in a lasting shell, which is started if need be", shell_run},
      Verb{"ls", "List a sandbox's shells", shell_ls},
      Verb{"rm", "End shells, with all that they started", shell_rm}};
  return verbs;
}

}  // namespace hutch::cli
