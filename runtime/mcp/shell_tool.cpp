#include "base/result.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

ToolResult run_in_shell(const Context& context, const Arguments& given) {
  if (given.flag("restart")) {
    unwrap(context.shell().remove());
  }
  RunResult done = unwrap(context.shell().run(
      given.text("command"),
      {.timeout = timeout_in(given), .merge_output = true, .output_limit = max_text_size}));
  ToolResult result{.text = std::move(done.out), .failed = done.status.code != 0};
  if (result.failed) {
    result.add_note(describe_exit(done.status));
  }
  return result;
}

}  // namespace

Tool shell_tool(const Context& context) {
  return {
      "shell",
      "Run a command with bash, or sh where there is none, and get its stdout and stderr. The "
      "directory, variables and functions carry over to the next call. It has no input and no "
      "terminal. The middle of long output is left out. Use the job tool for servers.",
      {{"command", "One or more lines of shell"},
       timeout_parameter(),
       {"restart", "First end the shell, with all that it started, and take a new one", Flag{}}},
      [context](const Arguments& given) { return run_in_shell(context, given); }};
}

}  // namespace hutch::mcp
