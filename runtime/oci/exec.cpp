#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/oci/admission.hpp"
#include "runtime/oci/foreground.hpp"
#include "runtime/oci/process.hpp"
#include "runtime/oci/verbs.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::oci {
namespace {

uid_t parse_id(std::string_view text) {
  const auto id = parse_integer<uid_t>(text);
  if (!id || *id == UINT32_MAX) {
    fail(ErrorCode::invalid_argument, "{} is not a numeric user or group id", quote(text));
  }
  return *id;
}

void set_variables(std::vector<std::string>& environment, const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) {
    if (const Cut parts = cut(entry, '='); parts.before.empty() || !parts.after) {
      fail(ErrorCode::invalid_argument, "--env takes NAME=VALUE, not {}", quote(entry));
    }
    environment.push_back(entry);
  }
  drop_replaced_variables(environment);
}

void apply_process_flags(const Arguments& arguments, spec::Process& process) {
  process.cwd = arguments.value("cwd", process.cwd);
  if (!process.cwd.starts_with('/')) {
    fail(ErrorCode::invalid_argument, "--cwd takes an absolute path");
  }
  set_variables(process.env, arguments.values("env"));
  if (arguments.has("tty") && !process.terminal) {
    process.terminal = {0, 0};
  }
  spec::Attributes& attributes = process.attributes;
  for (const std::string& user : arguments.values("user")) {
    const Cut ids = cut(user, ':');
    attributes.uid = parse_id(ids.before);
    attributes.gid = ids.after ? parse_id(*ids.after) : attributes.gid;
  }
  std::ranges::transform(arguments.values("additional-gids"), std::back_inserter(attributes.groups),
                         parse_id);
}

void apply_security_flags(const Arguments& arguments, spec::Security& security) {
  for (const std::string& name : arguments.values("cap")) {
    const spec::Capabilities added = security::parse_capability(name);
    security.capabilities |= added;
    security.sets.effective |= added;
    security.sets.permitted |= added;
    security.sets.ambient |= added & security.sets.inheritable;
  }
  security.no_new_privileges = security.no_new_privileges || arguments.has("no-new-privs");
  security.labels = {arguments.value("apparmor", security.labels.apparmor),
                     arguments.value("process-label", security.labels.selinux)};
}

/// Starts from the container's own process, and applies --process or the command, and then the
/// flags.
void describe_process(const Arguments& arguments, Config& config) {
  spec::Process& process = config.spec.process;
  std::vector<std::string> command(arguments.operands().begin() + 1, arguments.operands().end());
  if (!command.empty() && command.front() == "--") {
    command.erase(command.begin());
  }
  if (arguments.has("process") != command.empty()) {
    fail(ErrorCode::invalid_argument, "give either a command or --process");
  }
  if (command.empty()) {
    const spec::Attributes inherited = process.attributes;
    parse_process(read_file(current_directory, arguments.value("process")), config);
    if (process.attributes.limits.empty()) {
      process.attributes.limits = inherited.limits;
    }
    if (!process.attributes.oom_score_adjustment) {
      process.attributes.oom_score_adjustment = inherited.oom_score_adjustment;
    }
  } else {
    process.args = std::move(command);
    process.terminal.reset();
  }
  apply_process_flags(arguments, process);
  apply_security_flags(arguments, config.spec.security);
}

/// If a container has enabled controllers for its children, as systemd does, its top cgroup takes
/// no process. Then the cgroup of its first process is used.
Fd open_cgroup_to_enter(const Record& record) {
  const std::string& top = record.cgroups.unified;
  if (top.empty()) {
    return {};
  }
  if (trim(read_file(current_directory, top + "/cgroup.subtree_control")).empty()) {
    return open_directory(current_directory, top);
  }
  const std::string first = cgroup::unified_directory_of(record.process.pid);
  return open_directory(current_directory, first.starts_with(top + "/") ? first : top);
}

}  // namespace

int exec(const Call& call) {
  const Arguments& arguments = call.arguments;
  std::vector<std::string> socket_variables;
  const int preserved_fds = count_preserved_fds(arguments, socket_variables);
  const Container container = Container::open(call.root, call.id());
  container.require({Status::created, Status::running,
                     arguments.has("ignore-paused") ? Status::paused : Status::running},
                    "run a process in");
  Config config = container.read_config();
  describe_process(arguments, config);
  admit_process(config);
  for (const std::string& warning : config.warnings) {
    call.log.warn(warning);
  }
  const bool detaches = arguments.has("detach");
  plan_terminal(arguments, detaches, config.spec.process);

  const Record& record = container.record;
  const Fd first = record.process.open();
  const int namespaces = foreign_namespaces(record.process.pid);
  const Fd root =
      record.shares_mounts
          ? open_file(current_directory, fmt::format("/proc/{}/root", record.process.pid), O_PATH)
          : Fd();
  // If it has ended meanwhile, its pid may have been reused, and those namespaces may be another's.
  container.require({Status::created, Status::running, Status::paused}, "run a process in");
  const container::Confinement confinement(config.spec.security);
  const Fd signals = detaches ? Fd() : take_over_signals();
  set_affinity(0, config.initial_cpus);
  Process process(
      container::enter_container({config.spec.process, confinement, record.cgroups, first,
                                  namespaces, false, own_stdio, preserved_fds, root},
                                 open_cgroup_to_enter(record)));
  process.await_ready();
  if (config.final_cpus.empty() && config.initial_cpus.empty()) {
    reset_affinity(process.pid());
  }
  set_affinity(process.pid(), config.final_cpus);
  process.schedule(config.spec.process.attributes);
  process.report_to_engine(arguments);
  await_exec(process.handshake(), config, container);
  if (!detaches) {
    return process.wait_in_foreground(signals);
  }
  process.detach();
  return 0;
}

}  // namespace hutch::oci
