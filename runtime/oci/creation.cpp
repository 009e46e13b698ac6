#include "runtime/oci/creation.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/placement.hpp"
#include "runtime/oci/admission.hpp"
#include "runtime/oci/cgroups.hpp"
#include "runtime/oci/hooks.hpp"

namespace hutch::oci {
namespace {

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
  Fd cgroup = open_directory(current_directory, paths.unified);
  claim(cgroup, state_directory);
  return cgroup;
}

void add_hooks(container::Launch& launch, const Config& config, const Container& container) {
  const auto has = [&](HookStage stage) { return config.hooks.contains(stage); };
  if (has(HookStage::prestart) || has(HookStage::create_runtime) ||
      has(HookStage::create_container)) {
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

Process launch(const Call& call, Config& config, Container& container,
               const container::EarlyNamespaces& namespaces, int preserved_fds, RunMode mode) {
  const container::Confinement confinement =
      in_context("linux.seccomp", [&] { return container::Confinement(config.spec.security); });
  const Fd cgroup = create_cgroups(call, config, container);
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
    run_hooks(config, HookStage::prestart, container, process.pid());
    run_hooks(config, HookStage::create_runtime, container, process.pid());
  });
  if (rules_must_wait) {
    apply_device_rules(config, cgroup);
  }
  process.schedule(config.spec.process.attributes);
  container.record.process = ProcessIdentity::of(process.pid());
  container.record.launched = true;
  container.save();
  process.report_to_engine(call.arguments);
  return process;
}

}  // namespace

Creation create_container(const Call& call, RunMode mode) {
  std::vector<std::string> variables;
  const int preserved_fds = count_preserved_fds(call.arguments, variables);
  const std::string bundle = find_bundle(call.arguments);
  const std::string text = read_file(current_directory, bundle + "/config.json");
  Config config = in_context("config.json", [&] { return parse_config(text, bundle); });
  spec::Spec& spec = config.spec;
  spec.process.env.insert(spec.process.env.end(), variables.begin(), variables.end());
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
                      .new_keyring = spec.security.new_keyring};
  std::optional<Process> process;
  destroy_on_failure(container, config, call.log, [&] {
    process.emplace(launch(call, config, container, namespaces, preserved_fds, mode));
  });
  return {std::move(config), std::move(container), std::move(*process)};
}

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
  run_late_hooks(config, HookStage::poststop, container, log);
}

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

void kill_first_process(const Container& container) {
  const Fd process = container.record.launched ? container.record.process.open() : Fd();
  if (process && send_signal(process, SIGKILL) &&
      !wait_for(process, POLLIN, std::chrono::seconds(10))) {
    fail(ErrorCode::timed_out, "the container's process has not ended; try again later");
  }
}

}  // namespace hutch::oci
