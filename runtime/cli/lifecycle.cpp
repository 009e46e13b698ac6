#include <algorithm>
#include <array>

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
  line.option("--network", "MODE", change.mode, "Change to none, limited or unrestricted");
  line.flag("--allow-package-managers", change.allow_package_managers,
            "Open the package indexes, or with =false close them");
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
  std::optional<std::chrono::milliseconds> timeout;
  std::optional<int> signal;
  const auto set_timeout = [&](const std::string& text) {
    timeout =
        text == "-1" ? no_stop_timeout : in_context("-t", [&] { return parse_duration(text); });
  };
  line.option("-t,--time,--timeout", "DURATION", set_timeout,
              "How long to wait before killing, or -1 (default: the sandbox's, or 10s)");
  line.option(
      "-s,--signal", "SIGNAL",
      [&](const std::string& name) { signal = unwrap(signal_number(name)); },
      "Send this in place of the sandbox's stop signal");
  const Words ids = parse_ids(line);
  return for_each_sandbox(line, ids, method, timeout, signal);
}

struct NamedCondition {
  std::string_view name;
  WaitCondition condition;
  /// Whether there is an exit code to print.
  bool is_end;
};

/// The names are those of Docker's API and of podman.
NamedCondition find_wait_condition(const std::string& name) {
  using enum WaitCondition;
  constexpr std::array<NamedCondition, 8> conditions = {{{"not-running", not_running, true},
                                                         {"stopped", stopped, true},
                                                         {"exited", stopped, true},
                                                         {"next-exit", next_exit, true},
                                                         {"removed", removed, true},
                                                         {"running", running, false},
                                                         {"healthy", healthy, false},
                                                         {"unhealthy", unhealthy, false}}};
  const auto* found = std::ranges::find(conditions, name, &NamedCondition::name);
  if (found == conditions.end()) {
    fail(ErrorCode::invalid_argument,
         "{} is not a condition; use not-running, stopped, next-exit, removed, running, healthy or "
         "unhealthy",
         quote(name));
  }
  return *found;
}

}  // namespace

int start(CommandLine& line) {
  bool attached = false;
  bool interactive = false;
  line.flag("-a,--attach", attached, "Show the command's output, and wait for it");
  line.flag("-i,--interactive", interactive, "Also give the command our stdin");
  AttachFlags flags;
  flags.declare_detach_keys(line);
  const Words ids = parse_ids(line);
  if (!attached && !interactive) {
    return for_each_sandbox(line, ids, &Sandbox::start);
  }

  if (ids.size() > 1) {
    fail(ErrorCode::invalid_argument, "only one sandbox can be attached to");
  }
  const Sandbox sandbox = find_sandbox(line, ids.front());
  const SandboxInfo info = unwrap(sandbox.info());
  if (info.status == SandboxStatus::running) {
    return join_sandbox(sandbox, interactive, std::move(flags));
  }
  AttachOptions streams{.terminal_size = terminal_size()};
  choose_streams(true, interactive, streams);
  return join_command(unwrap(sandbox.start_attached(streams)), info.terminal, flags);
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
  using Clock = std::chrono::steady_clock;
  std::string name = "not-running";
  std::optional<std::chrono::milliseconds> left;
  line.option("--condition", "NAME", name,
              "not-running (default), stopped, next-exit, removed, running, healthy or unhealthy");
  declare_duration(line, "--timeout", left, "Fail if all of them take longer than this");
  const Words ids = parse_ids(line);
  const NamedCondition wanted = find_wait_condition(name);
  const SandboxStore store = open_sandboxes(line);
  return for_each_operand(ids, [&](const std::string& id) {
    const Clock::time_point start = Clock::now();
    Result<ExitStatus> result = unwrap(store.find(id)).wait_until(wanted.condition, left);
    if (left) {
      *left -= std::min(*left, std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start));
    }
    if (const ExitStatus status = unwrap(std::move(result)); wanted.is_end) {
      print_line(std::to_string(status.code));
    }
  });
}

int rename(CommandLine& line) {
  const Words names = line.parse("ID NAME", 2, 2);
  unwrap(find_sandbox(line, names[0]).rename(names[1]));
  return 0;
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
  line.option("--restart", "POLICY", change.restart,
              "no, on-failure[:N], always or unless-stopped");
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
  bool volumes = false;
  line.flag("-v,--volumes", volumes, "Delete its anonymous volumes too");
  const Words ids = parse_ids(line);
  const SandboxStore store = open_sandboxes(line);
  return for_each_operand(ids, [&](const std::string& id) {
    try {
      unwrap(unwrap(store.find(id))
                 .remove({.force = force, .timeout = std::chrono::seconds(0), .volumes = volumes}));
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
