#include "runtime/sandbox/plan/plan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/sandbox/plan/devices.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/name_files.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/plan/trust_bundle.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

spec::Mount inert(std::string destination, std::string type, Words options = {}) {
  options.insert(options.end(), {"nosuid", "nodev", "noexec"});
  return {std::move(destination), std::move(type), "", std::move(options)};
}

std::vector<spec::Mount> standard_mounts(const Record& record, const std::string& directory) {
  const Settings& settings = record.settings;
  const std::string kernel_access = settings.isolation.privileged ? "rw" : "ro";
  std::vector<spec::Mount> mounts = {
      inert("/proc", "proc"),
      {"/dev", "tmpfs", "", {"nosuid", "mode=755", "size=64m"}},
      {"/dev/pts",
       "devpts",
       "",
       {"nosuid", "noexec", "ptmxmode=0666", "mode=0620", "gid=5", "max=256"}},
      inert("/dev/shm", "tmpfs", {"mode=1777", fmt::format("size={}", shm_size_of(record))}),
      inert("/dev/mqueue", "mqueue")};
  for (const char* name : name_files) {
    mounts.push_back({fmt::format("/etc/{}", name),
                      "bind",
                      fmt::format("{}/{}", directory, name),
                      {"idmap", "nosuid", "nodev", settings.read_only ? "ro" : "rw"}});
  }
  // Last, since it waits for the network namespace.
  mounts.push_back(inert("/sys", "sysfs", {kernel_access}));
  mounts.push_back(inert("/sys/fs/cgroup", "cgroup", {kernel_access}));
  return mounts;
}

std::vector<spec::Mount> all_mounts(const Record& record, const std::string& directory) {
  const Settings& settings = record.settings;
  std::vector<spec::Mount> mounts = standard_mounts(record, directory);
  for (const spec::Mount& own : settings.mounts) {
    std::erase_if(mounts, [&](const spec::Mount& standard) {
      return (standard.destination + "/").starts_with(own.destination + "/");
    });
  }
  mounts.insert(mounts.end(), settings.mounts.begin(), settings.mounts.end());
  return mounts;
}

/// The user's mounts may lie in the workspace, so it comes first.
void add_session(const Record& record, const std::string& store, spec::Spec& spec) {
  if (record.settings.session.agent) {
    const std::vector<spec::Mount> mounts = session_mounts(store, record);
    spec.mounts.insert(spec.mounts.begin(), mounts.begin(), mounts.end());
    spec.pinned_paths = {"/mnt", workspace::guest_path};
  }
}

}  // namespace

spec::Spec plan_container(const Record& record, const std::string& directory,
                          const protocol::Location& location) {
  const Settings& settings = record.settings;
  spec::Spec spec{
      .process = main_process(record),
      .security = security_of(isolation_of(record)),
      .hostname = hostname_of(record),
      .root = {location.layers, directory, settings.auto_remove, location.user_attributes},
      .read_only_root = settings.read_only,
      .mounts = all_mounts(record, directory),
      .limits = settings.limits};
  // Unless an entrypoint is to be given the command, the init does its job, and cannot be killed.
  if (settings.has_default_command && spec.process.args == settings.command) {
    spec.process.args.clear();
  }
  if (settings.network_mode() == NetworkMode::host) {
    spec.namespaces.created &= ~CLONE_NEWNET;
  }
  add_session(record, location.store, spec);
  add_trust_bundle(record, directory, spec);
  add_devices(settings, spec);
  if (!settings.isolation.privileged) {
    spec.masked_paths = container::usual_masked_paths();
    spec.read_only_paths = container::usual_read_only_paths();
  }
  if (spec.namespaces.creates(CLONE_NEWNET)) {
    // On a network of its own, any user may ping and may listen on any port.
    spec.sysctls = {{"net/ipv4/ip_unprivileged_port_start", "0"},
                    {"net/ipv4/ping_group_range", "0 65535"}};
  }
  return spec;
}

spec::Spec plan_stored_files(const Record& record, const std::string& directory,
                             const protocol::Location& location) {
  spec::Spec spec{.root = {location.layers, directory, false, location.user_attributes},
                  .read_only_root = record.settings.read_only,
                  .mounts = record.settings.mounts};
  add_session(record, location.store, spec);
  // What a copy wrote to a tmpfs would vanish with the copy's own mounts.
  for (spec::Mount& mount : spec.mounts) {
    if (mount.type == "tmpfs") {
      mount.options.emplace_back("ro");
    }
  }
  for (const spec::Mount& mount : all_mounts(record, directory)) {
    if (mount.source.starts_with(directory + "/")) {
      spec.mounts.push_back({mount.destination, "bind", mount.source, {"ro"}});
    }
  }
  return spec;
}

}  // namespace hutch::sandbox
