#include <unistd.h>

#include "runtime/cli/flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/mcp/tools.hpp"

namespace hutch::cli {
namespace {

constexpr std::size_t max_prefix_size = 32;

/// It has no hyphen, so that no prefix takes in the names of another.
bool is_valid_prefix(const std::string& prefix) {
  return !prefix.empty() && prefix.size() <= max_prefix_size &&
         prefix.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos;
}

void serve_on_stdio(const mcp::Service& service) {
  if (::isatty(STDIN_FILENO) == 1) {
    note("waiting for JSON-RPC on stdin; this command is for an MCP client to start");
  }
  mcp::serve(service, standard_input, standard_output);
}

/// The sandbox is made when the tools are first needed. A client may start a second server only to
/// ask for its revisions, and that one must not pull an image or take the name and the ports.
void serve_own_sandbox(const CommandLine& line, const std::string& file,
                       const std::optional<std::string>& name, const mcp::Policy& policy) {
  SandboxConfig config =
      unwrap(load_config(file, {.working_dir = StringWithDefault::by_default("")}));
  apply_stores(line.global(), config);
  // With this, its supervisor removes it even if we are killed.
  config.remove_on_exit = true;

  std::optional<Sandbox> own;
  const auto make = [&]() -> const Sandbox& {
    if (!own) {
      own = unwrap(run_sandbox(config, {.session_id = name, .verbosity = Verbosity::warnings},
                               {.out = Output::null, .err = Output::null}))
                .sandbox;
    }
    return *own;
  };
  mcp::Service service = mcp::service_for(make, policy, HUTCH_VERSION);
  service.is_slow_to_start = true;
  serve_on_stdio(service);
  // Its time to live may have run out, or someone may have removed it.
  if (const Result<void> removed = own ? own->remove() : Result<void>();
      !removed && removed.error().code() != ErrorCode::not_found) {
    unwrap(removed);
  }
}

}  // namespace

int serve_mcp(CommandLine& line) {
  std::optional<std::string> file;
  std::optional<std::string> name;
  line.option("--config", "FILE", file, "Make a sandbox from this, and remove it at the end");
  line.option("--name", "NAME", name, "The session id of that sandbox");
  mcp::Policy policy;
  line.option(
      "--allow-publish", "PORT",
      [&](const std::string& port) { policy.publishable_ports.push_back(parse_port_number(port)); },
      "Let the model publish this port on the host's loopback");
  line.option("--prefix", "WORD", policy.prefix,
              "Name the model's shell, kernel, jobs and snapshots by this, and not by mcp");
  line.footer("With an ID, it starts that sandbox if it has stopped, and leaves it running.");
  const Words operands = line.parse("[ID]", 0, 1);
  if (operands.empty() != file.has_value()) {
    line.refuse("expected an ID, or else --config FILE");
  }
  if (!is_valid_prefix(policy.prefix)) {
    line.refuse(fmt::format("--prefix takes 1 to {} small letters and digits", max_prefix_size));
  }
  if (file) {
    serve_own_sandbox(line, *file, name, policy);
    return 0;
  }
  if (name) {
    line.refuse("--name needs --config");
  }
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  unwrap(sandbox.start());
  serve_on_stdio(
      mcp::service_for([&]() -> const Sandbox& { return sandbox; }, policy, HUTCH_VERSION));
  return 0;
}

}  // namespace hutch::cli
