#include <unistd.h>

#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/mcp/tools.hpp"

namespace hutch::cli {

int serve_mcp(CommandLine& line) {
  line.footer("It starts the sandbox if that has stopped, and leaves it running.");
  const std::vector<std::string> operands = line.parse("ID", 1, 1);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  unwrap(sandbox.start());
  if (::isatty(STDIN_FILENO) == 1) {
    note("waiting for JSON-RPC on stdin; this command is for an MCP client to start");
  }
  mcp::serve(mcp::service_for(sandbox, HUTCH_VERSION), standard_input, standard_output);
  return 0;
}

}  // namespace hutch::cli
