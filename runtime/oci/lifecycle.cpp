#include <csignal>

#include "base/error.hpp"
#include "base/pidfd.hpp"
#include "base/signals.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/oci/creation.hpp"
#include "runtime/oci/hooks.hpp"
#include "runtime/oci/process.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {
namespace {

void signal_all(const cgroup::Paths& cgroups, int number) {
  // The container is frozen, so that no process can escape the signal by forking.
  const bool must_freeze = !cgroup::list_processes(cgroups).empty() && !cgroup::is_frozen(cgroups);
  if (must_freeze) {
    cgroup::freeze(cgroups);
  }
  for (const pid_t pid : cgroup::list_processes(cgroups)) {
    ::kill(pid, number);
  }
  if (must_freeze) {
    cgroup::thaw(cgroups);
  }
}

}  // namespace

int create(const Call& call) {
  Creation created = create_container(call, RunMode::start_later);
  destroy_on_failure(created.container, created.config, call.log,
                     [&] { created.process.handshake().go(); });
  created.process.detach();
  return 0;
}

int start(const Call& call) {
  Container container = Container::open_locked(call.root, call.id());
  container.require({Status::created}, "start");
  const Config config = container.read_config();
  if (config.spec.process.args.empty()) {
    fail(ErrorCode::invalid_argument, "cannot start {}: its config has no process",
         quote(call.id()));
  }
  container::Handshake handshake(Channel(container.connect_for_start(), "the container's process"),
                                 container.record.process.pid);
  container.unlock();
  try {
    await_exec(handshake, config, container);
  } catch (const Error& error) {
    // A program that cannot run has ended like any other. A hook that fails ends the life cycle.
    const bool by_program = error.code() == ErrorCode::command_not_found ||
                            error.code() == ErrorCode::command_not_executable;
    kill_first_process(container);
    if (!by_program && container.lock()) {
      destroy_container(container, config, call.log);
    }
    throw;
  }
  run_late_hooks(config, HookStage::poststart, container, call.log);
  return 0;
}

int run(const Call& call) {
  const bool detaches = call.arguments.has("detach");
  const Fd signals = detaches ? Fd() : take_over_signals();
  Creation created = create_container(call, detaches ? RunMode::detach : RunMode::foreground);
  Container& container = created.container;
  int status = 0;
  destroy_on_failure(container, created.config, call.log,
                     [&] { await_exec(created.process.handshake(), created.config, container); });
  container.unlock();
  run_late_hooks(created.config, HookStage::poststart, container, call.log);
  if (detaches) {
    created.process.detach();
    return 0;
  }
  const auto clean_up = [&] {
    if (!call.arguments.has("keep") && container.lock()) {
      destroy_container(container, created.config, call.log);
    }
  };
  try {
    status = created.process.wait_in_foreground(signals);
  } catch (const Error&) {
    clean_up();
    throw;
  }
  clean_up();
  return status;
}

int kill(const Call& call) {
  const std::vector<std::string>& operands = call.arguments.operands();
  const std::string name = operands.size() > 1 ? operands[1] : "TERM";
  // Engines send 0 to learn whether it still runs.
  const int number = name == "0" ? 0 : parse_signal(name);
  Container container = Container::open(call.root, call.id());
  if (call.arguments.has("all") && !container.record.cgroups.unified.empty()) {
    // Without a pid namespace, others outlive the first process.
    if (container.lock()) {
      signal_all(container.record.cgroups, number);
    }
    return 0;
  }
  container.require({Status::created, Status::running, Status::paused}, "signal");
  const Fd process = container.record.process.open();
  if (!process || !send_signal(process, number)) {
    const int error_number = process ? errno : ESRCH;
    container.require({Status::created, Status::running, Status::paused}, "signal");
    throw system_error(error_number, "signal the container's process");
  }
  return 0;
}

int remove(const Call& call) {
  const bool force = call.arguments.has("force");
  std::optional<Container> container = Container::try_open(call.root, call.id());
  if (force && container) {
    kill_first_process(*container);  // Whoever has the lock may be waiting for it.
  }
  if (force && (!container || !container->lock())) {
    Container::remove_unsaved(call.root, call.id());
    return 0;
  }
  if (!force) {
    container.emplace(Container::open_locked(call.root, call.id()));
    // containerd deletes a container that it never started without passing --force.
    container->require({Status::created, Status::stopped}, "delete");
  }
  destroy_container(*container, container->read_config(), call.log);
  return 0;
}

}  // namespace hutch::oci
