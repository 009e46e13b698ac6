#include "runtime/sandbox/plan/plan.hpp"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/privilege.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/sandbox/plan/files.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/sandbox/plan/namespaces.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/plan/trust_bundle.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

/// A recorded bind includes the mounts below its source, and each restriction applies to them all.
/// "rw" removes no restriction of the host's, and "idmap" is left to `map_to_id_range`.
Words bind_options(const Words& recorded) {
  Words options = {"rbind"};
  for (const std::string& option : recorded) {
    if (option == mount_option::nonrecursive) {
      options.front() = "bind";
    } else if (option != "rw" && option != "idmap") {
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
      parsed.id_mapped != container::MountScope::none) {
    fail(ErrorCode::invalid_argument,
         "the tmpfs on {} can have only the options of tmpfs(5), and flags such as ro",
         quote(mount.destination));
  }
  // Without a mode, it would take that of the directory that it covers.
  mount.options.insert(mount.options.begin(), "mode=1777");
  return mount;
}

spec::Mount restricted_mount(std::string destination, std::string type, Words options = {}) {
  options.insert(options.end(), {"nosuid", "nodev", "noexec"});
  return {std::move(destination), std::move(type), "", std::move(options)};
}

std::vector<spec::Mount> standard_mounts(const Record& record, const std::string& directory) {
  const Settings& settings = record.settings;
  const std::string kernel_access = settings.isolation.privileged ? "rw" : "ro";
  std::vector<spec::Mount> mounts = {
      restricted_mount("/proc", "proc"),
      {"/dev", "tmpfs", "", {"nosuid", "mode=755", "size=64m"}},
      {"/dev/pts",
       "devpts",
       "",
       {"nosuid", "noexec", "ptmxmode=0666", "mode=0620", "gid=5", "max=256"}},
      restricted_mount("/dev/shm", "tmpfs",
                       {"mode=1777", fmt::format("size={}", shm_size_of(record))}),
      restricted_mount("/dev/mqueue", "mqueue")};
  for (const char* name : name_files) {
    mounts.push_back({fmt::format("/etc/{}", name),
                      "bind",
                      fmt::format("{}/{}", directory, name),
                      {"nosuid", "nodev", settings.read_only ? "ro" : "rw"}});
  }
  mounts.push_back(restricted_mount("/sys", "sysfs", {kernel_access}));
  mounts.push_back(restricted_mount("/sys/fs/cgroup", "cgroup", {kernel_access}));
  return mounts;
}

/// Returns the standard mounts that no mount of the user's would hide.
std::vector<spec::Mount> visible_standard_mounts(const Record& record,
                                                 const std::string& directory) {
  std::vector<spec::Mount> mounts = standard_mounts(record, directory);
  for (const spec::Mount& own : record.mounts()) {
    // A volume is filled from the image, which lacks the sandbox's own files in /etc.
    if (own.type == "volume" && own.destination == "/etc") {
      continue;
    }
    std::erase_if(mounts, [&](const spec::Mount& standard) {
      return is_at_or_below(standard.destination, own.destination);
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
  if (location.has_layered_workspace) {
    spec.mounts.front().source =
        workspace::Workspace::path_of(location.store, record.name) + "/upper";
  }
  std::ranges::copy(standard, end);
  std::ranges::transform(with_volumes_as_binds(location.store, record), end, to_oci_mount);
  return spec;
}

std::optional<spec::Device> describe_device(const struct stat& status, std::string path) {
  if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode)) {
    return std::nullopt;
  }
  const gid_t gid = status.st_gid <= UINT16_MAX ? status.st_gid : 0;
  return spec::Device{
      std::move(path),       S_ISBLK(status.st_mode) ? 'b' : 'c', major(status.st_rdev),
      minor(status.st_rdev), status.st_mode & ACCESSPERMS,        gid};
}

void add_host_devices(const std::string& directory, std::vector<spec::Device>& devices) {
  // The sandbox has its own of the first four, and a getty in it must not take the host's console.
  constexpr std::array own = {"/dev/pts", "/dev/shm", "/dev/mqueue", "/dev/ptmx", "/dev/console"};
  for (const std::string& name : list_directory(open_directory(current_directory, directory))) {
    const std::string path = fmt::format("{}/{}", directory, name);
    const auto status = try_status_of(current_directory, path);
    if (!status || std::ranges::count(own, path) > 0) {
      continue;
    }
    if (S_ISDIR(status->st_mode) && ::access(path.c_str(), R_OK | X_OK) == 0) {
      add_host_devices(path, devices);
    } else if (auto device = describe_device(*status, path)) {
      devices.push_back(std::move(*device));
    }
  }
}

/// Fills in the nodes of /dev and the allow-list, from the host's devices as they are now.
void add_devices(const Settings& settings, spec::Spec& spec) {
  spec.devices = container::default_devices();
  std::vector<spec::DeviceRule> allowed = container::default_device_rules();
  if (settings.isolation.privileged) {
    add_host_devices("/dev", spec.devices);
  }
  for (const DeviceGrant& grant : settings.devices) {
    const auto device = describe_device(status_of(container::open_recorded_path(grant.host_path)),
                                        grant.guest_path);
    if (!device) {
      fail(ErrorCode::invalid_argument, "{} is not a device; mount it with -v",
           quote(grant.host_path));
    }
    if (!is_host_root() && (grant.access.find('r') == std::string::npos ||
                            grant.access.find('w') == std::string::npos)) {
      fail(ErrorCode::unsupported, "only root can restrict access to {}; grant it rw",
           quote(grant.host_path));
    }
    spec.devices.emplace_back(*device).host_path = grant.host_path;
    allowed.push_back({device->type, device->major, device->minor, grant.access});
  }
  if (!settings.isolation.privileged) {
    spec.allowed_devices = std::move(allowed);
  }
}

bool is_device_node(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && describe_device(status, path);
}

spec::Security plan_security(const Record& record) {
  spec::Security security = security_of(isolation_of(record));
  security.sets = {.effective = security.capabilities, .permitted = security.capabilities};
  security.sets_for_root_only = true;
  return security;
}

}  // namespace

spec::Spec plan_container(const Record& record, const std::string& directory,
                          const protocol::Location& location) {
  const Settings& settings = record.settings;
  spec::Spec spec =
      plan_files(record, directory, location, visible_standard_mounts(record, directory));
  keep_name_files_visible(spec.mounts);
  // Neither kind of sandbox outlives a boot.
  spec.root.overlay->is_volatile = settings.auto_remove || settings.remove_on_exit;
  spec.process = with_defaults(main_process(record), container::OomRank::command);
  spec.security = plan_security(record);
  spec.hostname = hostname_of(record);
  spec.limits = settings.limits;
  // The default command only keeps the sandbox open. Unless an entrypoint is to receive it, the
  // init does that alone, and the sandbox cannot kill the init.
  if (has_init(settings) && settings.has_default_command && spec.process.args == settings.command) {
    spec.process.args.clear();
  }
  if (settings.network_mode() == NetworkMode::host) {
    spec.namespaces.created &= ~CLONE_NEWNET;
  }
  add_trust_bundle(record, directory, spec);
  add_devices(settings, spec);
  if (!settings.isolation.privileged) {
    spec.masked_paths = container::default_masked_paths();
    spec.read_only_paths = container::default_read_only_paths();
  }
  if (spec.namespaces.creates(CLONE_NEWNET)) {
    // On a network of its own, any user may ping and may listen on any port.
    spec.sysctls = {{"net/ipv4/ip_unprivileged_port_start", "0"},
                    {"net/ipv4/ping_group_range", "0 65535"}};
  }
  plan_namespaces(record, spec);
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
  keep_name_files_visible(spec.mounts);
  return spec;
}

}  // namespace hutch::sandbox
