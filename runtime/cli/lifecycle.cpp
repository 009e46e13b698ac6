#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/sandbox_verbs.hpp"
#include "runtime/sandbox/client/start.hpp"

namespace hutch::cli {
namespace {

using sandbox::Handle;
using Words = std::vector<std::string>;

Words parse_ids(CommandLine& line) {
  return line.parse("ID...", 1, CommandLine::any_number);
}

void declare_network_change(CommandLine& line, NetworkChange& change) {
  const auto add_to = [](std::vector<int>& ports) {
    return [&ports](const std::string& text) { ports.push_back(netns::parse_port_number(text)); };
  };
  line.option("--allow-host", "HOST[:PORT]", change.allow_hosts, "Add an entry to the allow-list");
  line.option("--revoke-host", "HOST[:PORT]", change.revoke_hosts,
              "Take one off, and cut its connections");
  line.option("--allow-local-port", "PORT", add_to(change.allow_local_ports),
              "Open a port of the host");
  line.option("--revoke-local-port", "PORT", add_to(change.revoke_local_ports), "Close one");
}

/// Echoes each id that it succeeds with, as Docker does.
int for_each_sandbox(const CommandLine& line, const Words& ids,
                     const std::function<void(const Handle&)>& action) {
  const sandbox::Store store(line.global().root);
  return for_each_operand(ids, [&](const std::string& id) {
    action(store.find(id));
    print_line(id);
  });
}

}  // namespace

int start(CommandLine& line) {
  bool attached = false;
  bool interactive = false;
  line.flag("-a,--attach", attached, "Show the command's output, and wait for it");
  line.flag("-i,--interactive", interactive, "Also give the command our stdin");
  const Words ids = parse_ids(line);
  if (!attached && !interactive) {
    return for_each_sandbox(line, ids, [](const Handle& handle) { sandbox::start(handle, {}); });
  }

  if (ids.size() > 1) {
    fail(ErrorCode::invalid_argument, "only one sandbox can be attached to");
  }
  const Handle handle = sandbox::Store(line.global().root).find(ids.front());
  auto command = sandbox::start(handle, {{interactive, true, Output::pipe}, terminal_size()});
  if (!command) {
    fail(ErrorCode::conflict,
         "the sandbox {} is already running; use 'hutch logs -f' or 'hutch exec'",
         quote(ids.front()));
  }
  return attach(std::move(*command), handle.record().settings.terminal);
}

int stop(CommandLine& line) {
  std::string time = std::to_string(sandbox::default_stop_timeout.count());
  line.option("-t,--time,--timeout", "DURATION", time,
              "How long to wait before killing (default: 10s)");
  const Words ids = parse_ids(line);
  const auto grace = in_context("-t", [&] { return parse_duration(time); });
  return for_each_sandbox(line, ids, [&](const Handle& handle) { handle.stop(grace); });
}

int kill(CommandLine& line) {
  std::string name = "KILL";
  line.option("-s,--signal", "SIGNAL", name, "By name or number (default: KILL)");
  const Words ids = parse_ids(line);
  const int signal = parse_signal(name);
  return for_each_sandbox(line, ids, [&](const Handle& handle) { handle.kill(signal); });
}

int wait(CommandLine& line) {
  const Words ids = parse_ids(line);
  const sandbox::Store store(line.global().root);
  return for_each_operand(
      ids, [&](const std::string& id) { print_line(std::to_string(store.find(id).wait().code)); });
}

int pause(CommandLine& line) {
  return for_each_sandbox(line, parse_ids(line), &Handle::pause);
}

int unpause(CommandLine& line) {
  return for_each_sandbox(line, parse_ids(line), &Handle::unpause);
}

int update(CommandLine& line) {
  sandbox::LimitRequest limits;
  std::optional<std::string> ttl;
  std::optional<std::string> idle_timeout;
  NetworkChange network;
  declare_limits(line, limits);
  declare_network_change(line, network);
  line.option("--ttl", "DURATION", ttl, "Remove the sandbox this long from now");
  line.option("--idle-timeout", "DURATION", idle_timeout,
              "Stop the sandbox when it has been idle this long");
  line.footer("-1 lifts the limit of -m, --cpu-quota, --pids-limit, --ttl or --idle-timeout.");
  const Words ids = parse_ids(line);
  const bool changes_limits =
      limits.memory || limits.cpus || limits.cpu_period || limits.cpu_quota || limits.pids;
  if (!changes_limits && !ttl && !idle_timeout && network == NetworkChange{}) {
    fail(ErrorCode::invalid_argument,
         "expected a limit or a policy to change; see 'hutch update --help'");
  }
  const auto time_limit = [](const char* flag, const std::optional<std::string>& text) {
    return text ? std::optional(sandbox::TimeLimitChange{sandbox::parse_time_limit(flag, text)})
                : std::nullopt;
  };
  const sandbox::Change change{
      .limits = changes_limits ? std::optional(limits) : std::nullopt,
      .network = network != NetworkChange{} ? std::optional(network) : std::nullopt,
      .ttl = time_limit("--ttl", ttl),
      .idle_timeout = time_limit("--idle-timeout", idle_timeout)};
  return for_each_sandbox(line, ids, [&](const Handle& handle) { handle.update(change); });
}

int rm(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Kill a sandbox that is running");
  const Words ids = parse_ids(line);
  const sandbox::Store store(line.global().root);
  return for_each_operand(ids, [&](const std::string& id) {
    try {
      store.find(id).remove(force);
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
