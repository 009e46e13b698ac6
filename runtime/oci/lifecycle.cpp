#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/placement.hpp"
#include "runtime/oci/admission.hpp"
#include "runtime/oci/cgroups.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/foreground.hpp"
#include "runtime/oci/freezer.hpp"
#include "runtime/oci/hooks.hpp"
#include "runtime/oci/net_devices.hpp"
#include "runtime/oci/process.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {
namespace {

/// A container that is set up and locked, and whose process waits to be told to go.
struct Creation {
  Config config;
  Container container;
  Process process;
};

enum class RunMode {
  /// After its first Go, the process waits at the start socket for `start`.
  start_later,
  detach,
  foreground,
};

std::string find_bundle(const Arguments& arguments) {
  const std::string given = arguments.value("bundle");
  const Fd directory =
      open_file(current_directory, given.empty() ? "." : given, O_PATH | O_DIRECTORY);
  std::string path = read_link(current_directory, proc_path(directory));
  if (!is_utf8(path)) {
    fail(ErrorCode::invalid_argument, "the bundle's path {} is not UTF-8", quote(path));
  }
  return path;
}

/// The paths are saved before the cgroups exist, so that `delete` finds them if we are killed.
Fd create_cgroups(const Call& call, const Config& config, Container& container) {
  cgroup::Paths paths = place_cgroups(config, call.id(), call.use_systemd);
  const Fd root = open_directory(current_directory, call.root);
  const std::string state_directory =
      fmt::format("{}/{}", read_link(current_directory, proc_path(root)), call.id());
  // Two containers may ask for one path at once, and only one may find it unclaimed.
  std::optional<FileLock> claiming;
  if (!config.cgroups_path.empty()) {
    claiming.emplace(FileLock::acquire(root, FileLock::Mode::exclusive));
  }
  if (!paths.unified.empty()) {
    container.record.kept_cgroups = cgroup::find_existing(paths);
    require_unclaimed(paths, state_directory);
  }
  container.record.cgroups = paths;
  container.save();
  apply_tuning(config.resources.tuning, paths);
  if (paths.unified.empty()) {
    return {};
  }
  if (is_paused(paths)) {
    fail(ErrorCode::conflict, "linux.cgroupsPath: that cgroup, or one above it, is frozen");
  }
  Fd cgroup = open_directory(current_directory, paths.unified);
  claim(cgroup, state_directory);
  return cgroup;
}

void add_hooks(container::Launch& launch, const Config& config, const Container& container) {
  const auto has = [&](HookStage stage) { return config.hooks.contains(stage); };
  if (has(HookStage::prestart) || has(HookStage::create_runtime) ||
      has(HookStage::create_container) || !config.net_devices.empty()) {
    launch.before_pivot = [&] {
      run_hooks(config, HookStage::create_container, container, ::getpid());
    };
  }
  launch.before_exec = [&] {
    run_hooks(config, HookStage::start_container, container, ::getpid());
  };
}

/// Device rules also restrict mount(2), but are not meant for the config's own mounts.
bool mounts_a_disk(const spec::Spec& spec) {
  return std::ranges::any_of(spec.mounts, [](const spec::Mount& mount) {
    return mount.type != "bind" && mount.source.starts_with("/dev/");
  });
}

/// A launch takes up to two processes, so a lower limit must wait until it is done.
spec::Tuning postpone_pids_limit(spec::Tuning& tuning) {
  spec::Tuning later;
  if (tuning.pids >= 0 && tuning.pids < 2) {
    later.pids = std::exchange(tuning.pids, 2);
  }
  return later;
}

Process launch(const Call& call, Config& config, Container& container,
               const container::EarlyNamespaces& namespaces, int preserved_fds, RunMode mode) {
  const container::Confinement confinement =
      in_context("linux.seccomp", [&] { return container::Confinement(config.spec.security); });
  const spec::Tuning postponed = postpone_pids_limit(config.resources.tuning);
  const Fd cgroup = create_cgroups(call, config, container);
  if (container.record.shares_mounts) {
    config.spec.root.mount_point = container.create_mount_point();
  }
  show_cgroups(config.spec, container.record.cgroups);
  const Fd start_socket = mode == RunMode::start_later ? container.listen_for_start() : Fd();
  container::Launch plan{.spec = config.spec,
                         .confinement = confinement,
                         .cgroups = container.record.cgroups,
                         .namespaces = namespaces,
                         .stdio = own_stdio,
                         .preserved_fds = preserved_fds,
                         .start_socket = start_socket};
  add_hooks(plan, config, container);
  Process process(container::launch_container(plan, cgroup));

  const bool rules_must_wait = mounts_a_disk(config.spec);
  if (!rules_must_wait) {
    apply_device_rules(config, cgroup);
  }
  process.await_ready([&] {
    // A hook may pin the process, so this must not come later.
    reset_affinity(process.pid());
    move_net_devices(config.net_devices, process.pid());
    run_hooks(config, HookStage::prestart, container, process.pid());
    run_hooks(config, HookStage::create_runtime, container, process.pid());
  });
  if (rules_must_wait) {
    apply_device_rules(config, cgroup);
  }
  if (postponed.pids) {
    apply_tuning(postponed, container.record.cgroups);
  }
  if (!plan.before_pivot) {
    reset_affinity(process.pid());
  }
  process.schedule(config.spec.process.attributes);
  container.record.process = ProcessIdentity::of(process.pid());
  container.record.launched = true;
  container.save();
  process.report_to_engine(call.arguments);
  return process;
}

/// Returns when the first process has ended. Does nothing if there is none yet.
void kill_first_process(const Container& container) {
  if (!container.record.launched) {
    return;
  }
  const Fd process = container.record.process.open();
  const bool signalled = process && send_signal(process, SIGKILL);
  thaw_legacy(container.record.cgroups);
  if (signalled && !wait_for(process, POLLIN, std::chrono::seconds(10))) {
    fail(ErrorCode::timed_out, "the container's process has not ended; try again later");
  }
}

/// Kills what is left of a locked container, deletes it, and runs its poststop hooks.
void destroy_container(Container& container, const Config& config, const Log& log) {
  kill_first_process(container);
  const Record& record = container.record;
  cgroup::destroy(record.cgroups, record.kept_cgroups);
  if (!record.cgroups.unified.empty() &&
      std::ranges::count(record.kept_cgroups, record.cgroups.unified) > 0) {
    release_claim(record.cgroups.unified);
  }
  container.remove();
  container.unlock();
  run_poststop_hooks(config, container, log);
}

/// Runs `work`, and destroys the container if that throws.
void destroy_on_failure(Container& container, const Config& config, const Log& log,
                        const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    try {
      destroy_container(container, config, log);
    } catch (const Error& error) {
      log.warn(error.message());
    }
    throw;
  }
}

/// Leaves nothing behind if it fails.
Creation create_container(const Call& call, RunMode mode) {
  std::vector<std::string> variables;
  const int preserved_fds = count_preserved_fds(call.arguments, variables);
  const std::string bundle = find_bundle(call.arguments);
  const std::string text = read_file(current_directory, bundle + "/config.json");
  Config config = in_context("config.json", [&] { return parse_config(text, bundle); });
  spec::Spec& spec = config.spec;
  spec.process.env.insert(spec.process.env.end(), variables.begin(), variables.end());
  drop_replaced_variables(spec.process.env);
  spec.security.new_keyring = !call.arguments.has("no-new-keyring");
  if (spec.process.args.empty() && mode != RunMode::start_later) {
    fail(ErrorCode::invalid_argument, "config.json: process: it is missing");
  }
  plan_terminal(call.arguments, mode != RunMode::foreground, spec.process);
  const container::EarlyNamespaces namespaces =
      in_context("config.json", [&] { return admit(config); });
  for (const std::string& warning : config.warnings) {
    call.log.warn(warning);
  }

  Container container = Container::create(call.root, call.id(), text);
  container.record = {.bundle = bundle,
                      .rootfs = spec.root.path,
                      .created = now_in_nanoseconds(),
                      .annotations = config.annotations,
                      .process = ProcessIdentity::current(),
                      .new_keyring = spec.security.new_keyring,
                      .shares_mounts = !spec.namespaces.has(CLONE_NEWNS),
                      .shares_pids = !spec.namespaces.creates(CLONE_NEWPID)};
  std::optional<Process> process;
  destroy_on_failure(container, config, call.log, [&] {
    process.emplace(launch(call, config, container, namespaces, preserved_fds, mode));
  });
  return {std::move(config), std::move(container), std::move(*process)};
}

/// The container is unlocked, so that a hook can use every verb. One that fails ends the container.
void run_poststart_hooks(Container& container, const Config& config, const Log& log) {
  try {
    run_hooks(config, HookStage::poststart, container, 0);
  } catch (const Error&) {
    if (container.lock()) {
      destroy_container(container, config, log);
    }
    throw;
  }
}

void signal_first(const Container& container, int number) {
  container.require({Status::created, Status::running, Status::paused}, "signal");
  const Fd process = container.record.process.open();
  if (!process || !send_signal(process, number)) {
    const int error_number = process ? errno : ESRCH;
    container.require({Status::created, Status::running, Status::paused}, "signal");
    throw system_error(error_number, "signal the container's process");
  }
}

void signal_all(const cgroup::Paths& cgroups, int number) {
  // The container is frozen, so that no process can escape the signal by forking.
  const bool must_freeze = !cgroup::list_processes(cgroups).empty() && !is_paused(cgroups);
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
  run_poststart_hooks(container, config, call.log);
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
  run_poststart_hooks(container, created.config, call.log);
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
  // Without a pid namespace, others outlive the first process. As in runc, SIGKILL ends them too.
  const bool to_all =
      call.arguments.has("all") || (number == SIGKILL && container.record.shares_pids);
  if (to_all && !container.record.cgroups.unified.empty()) {
    if (container.lock()) {
      signal_all(container.record.cgroups, number);
    }
  } else {
    signal_first(container, number);
  }
  if (number == SIGKILL) {
    thaw_legacy(container.record.cgroups);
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
