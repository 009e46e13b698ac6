#include "runtime/sandbox/plan/plan.hpp"

#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/sandbox/plan/devices.hpp"
#include "runtime/sandbox/plan/files.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/plan/trust_bundle.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

/// A recorded bind includes the mounts below its source, and each restriction applies to them all.
/// "rw" removes no restriction of the host's, and "idmap" is left to `map_to_id_range`.
Words bind_options(const Words& recorded) {
  Words options = {"rbind"};
  for (const std::string& option : recorded) {
    if (option != "rw" && option != "idmap") {
      options.push_back("r" + option);
    }
  }
  return options;
}

/// Translates a mount from the form that records keep and `inspect` prints.
spec::Mount to_oci_mount(spec::Mount mount) {
  if (mount.type == "bind") {
    mount.options = bind_options(mount.options);
    return mount;
  }
  const container::MountOptions parsed = container::parse_mount_options(mount);
  if (parsed.remounts || parsed.copies_up || !parsed.propagation.empty() ||
      parsed.id_mapped != container::Reach::none) {
    fail(ErrorCode::invalid_argument,
         "the tmpfs on {} can have only the options of tmpfs(5), and flags such as ro",
         quote(mount.destination));
  }
  // Without a mode, it would take that of the directory that it covers.
  mount.options.insert(mount.options.begin(), "mode=1777");
  return mount;
}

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
                      {"nosuid", "nodev", settings.read_only ? "ro" : "rw"}});
  }
  // Last, since it waits for the network namespace.
  mounts.push_back(inert("/sys", "sysfs", {kernel_access}));
  mounts.push_back(inert("/sys/fs/cgroup", "cgroup", {kernel_access}));
  return mounts;
}

/// Returns the standard mounts that no mount of the user's would hide.
std::vector<spec::Mount> visible_standard_mounts(const Record& record,
                                                 const std::string& directory) {
  std::vector<spec::Mount> mounts = standard_mounts(record, directory);
  for (const spec::Mount& own : record.settings.mounts) {
    std::erase_if(mounts, [&](const spec::Mount& standard) {
      return (standard.destination + "/").starts_with(own.destination + "/");
    });
  }
  return mounts;
}

/// Plans the root, and then mounts the agent layout, `standard` and the user's mounts. The user's
/// come last because they may lie inside the others.
spec::Spec plan_files(const Record& record, const std::string& directory,
                      const protocol::Location& location,
                      const std::vector<spec::Mount>& standard) {
  spec::Spec spec{.root = {.path = directory + "/upper",
                           .read_only = record.settings.read_only,
                           .propagation = MS_PRIVATE,
                           .overlay = spec::Overlay{.layers = location.layers,
                                                    .directory = directory,
                                                    .user_attributes = location.user_attributes}},
                  // Links were resolved at creation, so one that is there now may be a sandbox's.
                  .refuses_links_in_sources = true,
                  .creates_devices_on_host = true};
  if (record.settings.session.agent) {
    spec.pinned_paths = {"/mnt", workspace::guest_path};
  }
  const auto end = std::back_inserter(spec.mounts);
  std::ranges::transform(session_mounts(location.store, record), end, to_oci_mount);
  std::ranges::copy(standard, end);
  std::ranges::transform(record.settings.mounts, end, to_oci_mount);
  return spec;
}

spec::Security plan_security(const Record& record) {
  spec::Security security = security_of(isolation_of(record));
  security.sets = {.effective = security.capabilities, .permitted = security.capabilities};
  security.sets_for_root_only = true;
  return security;
}

bool is_device_node(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
}

}  // namespace

spec::Spec plan_container(const Record& record, const std::string& directory,
                          const protocol::Location& location) {
  const Settings& settings = record.settings;
  spec::Spec spec =
      plan_files(record, directory, location, visible_standard_mounts(record, directory));
  spec.root.overlay->is_volatile = settings.auto_remove;
  spec.process = with_defaults(main_process(record), container::OomRank::command);
  spec.security = plan_security(record);
  spec.hostname = hostname_of(record);
  spec.limits = settings.limits;
  // Unless an entrypoint is to be given the command, the init does its job, and cannot be killed.
  if (settings.has_default_command && spec.process.args == settings.command) {
    spec.process.args.clear();
  }
  if (settings.network_mode() == NetworkMode::host) {
    spec.namespaces.created &= ~CLONE_NEWNET;
  }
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

void map_to_id_range(uid_t base, spec::Spec& spec) {
  const IdMap range = {{0, base, ids_per_sandbox}};
  spec.user_namespace = {range, range};
  spec.root.overlay->id_mapped = true;
  for (spec::Mount& mount : spec.mounts) {
    // Devices are on a filesystem that has no id-mapped mounts.
    if (mount.type == "bind" && !is_device_node(mount.source)) {
      mount.options.emplace_back("ridmap");
    }
  }
}

spec::Spec plan_stored_files(const Record& record, const std::string& directory,
                             const protocol::Location& location) {
  spec::Spec spec = plan_files(record, directory, location, {});
  // What a copy wrote to a tmpfs would vanish with the copy's own mounts.
  for (spec::Mount& mount : spec.mounts) {
    if (mount.type == "tmpfs") {
      mount.options.emplace_back("ro");
    }
  }
  for (const spec::Mount& mount : visible_standard_mounts(record, directory)) {
    if (mount.type == "bind") {
      spec.mounts.push_back({mount.destination, "bind", mount.source, {"ro"}});
    }
  }
  return spec;
}

}  // namespace hutch::sandbox
