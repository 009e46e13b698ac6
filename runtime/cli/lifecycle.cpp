#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

Words parse_ids(CommandLine& line) {
  return line.parse("ID...", 1, CommandLine::any_number);
}

void declare_network_change(CommandLine& line, NetworkChange& change) {
  const auto add_to = [](std::vector<int>& ports) {
    return [&ports](const std::string& text) { ports.push_back(parse_port_number(text)); };
  };
  line.option("--allow-host", "HOST[:PORT]", change.allow_hosts, "Add an entry to the allow-list");
  line.option("--revoke-host", "HOST[:PORT]", change.revoke_hosts,
              "Take one off, and cut its connections");
  line.option("--allow-local-port", "PORT", add_to(change.allow_local_ports),
              "Open a port of the host");
  line.option("--revoke-local-port", "PORT", add_to(change.revoke_local_ports), "Close one");
}

/// Calls a method of each sandbox, and echoes each id that it succeeds with, as Docker does.
int for_each_sandbox(const CommandLine& line, const Words& ids, auto method,
                     const auto&... arguments) {
  const SandboxStore store = open_sandboxes(line);
  return for_each_operand(ids, [&](const std::string& id) {
    unwrap((unwrap(store.find(id)).*method)(arguments...));
    print_line(id);
  });
}

int stop_each(CommandLine& line, decltype(&Sandbox::stop) method) {
  std::string time = std::to_string(default_stop_timeout.count());
  line.option("-t,--time,--timeout", "DURATION", time,
              "How long to wait before killing (default: 10s)");
  const Words ids = parse_ids(line);
  return for_each_sandbox(line, ids, method,
                          in_context("-t", [&] { return parse_duration(time); }));
}

}  // namespace

int start(CommandLine& line) {
  bool attached = false;
  bool interactive = false;
  line.flag("-a,--attach", attached, "Show the command's output, and wait for it");
  line.flag("-i,--interactive", interactive, "Also give the command our stdin");
  const Words ids = parse_ids(line);
  if (!attached && !interactive) {
    return for_each_sandbox(line, ids, &Sandbox::start);
  }

  if (ids.size() > 1) {
    fail(ErrorCode::invalid_argument, "only one sandbox can be attached to");
  }
  const Sandbox sandbox = find_sandbox(line, ids.front());
  const bool terminal = unwrap(sandbox.info()).terminal;
  AttachOptions streams{.terminal_size = terminal_size()};
  choose_streams(true, interactive, streams);
  return attach(unwrap(sandbox.start_attached(streams)), terminal);
}

int stop(CommandLine& line) {
  return stop_each(line, &Sandbox::stop);
}

int restart(CommandLine& line) {
  return stop_each(line, &Sandbox::restart);
}

int kill(CommandLine& line) {
  std::string name = "KILL";
  line.option("-s,--signal", "SIGNAL", name, "By name or number (default: KILL)");
  const Words ids = parse_ids(line);
  return for_each_sandbox(line, ids, &Sandbox::kill, unwrap(signal_number(name)));
}

int wait(CommandLine& line) {
  const Words ids = parse_ids(line);
  const SandboxStore store = open_sandboxes(line);
  return for_each_operand(ids, [&](const std::string& id) {
    print_line(std::to_string(unwrap(unwrap(store.find(id)).wait()).code));
  });
}

int pause(CommandLine& line) {
  return for_each_sandbox(line, parse_ids(line), &Sandbox::pause);
}

int unpause(CommandLine& line) {
  return for_each_sandbox(line, parse_ids(line), &Sandbox::unpause);
}

int update(CommandLine& line) {
  SandboxUpdate change;
  declare_limits(line, change);
  declare_network_change(line, change.network);
  line.option("--ttl", "DURATION", change.ttl, "Remove the sandbox this long from now");
  line.option("--idle-timeout", "DURATION", change.idle_timeout,
              "Stop the sandbox when it has been idle this long");
  line.footer("0 removes a limit on a resource, and -1 that of --ttl or --idle-timeout.");
  const Words ids = parse_ids(line);
  if (change == SandboxUpdate{}) {
    line.refuse("expected a limit or a policy to change");
  }
  return for_each_sandbox(line, ids, &Sandbox::update, change);
}

int rm(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Kill a sandbox that is running");
  const Words ids = parse_ids(line);
  const SandboxStore store = open_sandboxes(line);
  return for_each_operand(ids, [&](const std::string& id) {
    try {
      unwrap(unwrap(store.find(id)).remove({.force = force, .timeout = {}}));
      print_line(id);
    } catch (const Error& error) {
      // As in Docker, `rm -f $(ps -aq)` does not fail because a sandbox went by itself.
      if (!force || error.code() != ErrorCode::not_found || error.error_number() != 0) {
        throw;
      }
      note(error.message());
    }
  });
}

}  // namespace hutch::cli
