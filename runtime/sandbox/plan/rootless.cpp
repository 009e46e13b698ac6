#include "runtime/sandbox/plan/rootless.hpp"

#include <linux/openat2.h>
#include <linux/seccomp.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/root.hpp"

namespace hutch::sandbox {
namespace {

IdMap same_ids(const char* file) {
  IdMap map = read_id_map(file);
  for (IdExtent& extent : map) {
    extent.outside = extent.inside;
  }
  return map;
}

auto find_mount(spec::Spec& spec, std::string_view destination) {
  return std::ranges::find(spec.mounts, destination, &spec::Mount::destination);
}

/// Without root no device node can be created, so the host's are bound and no rules are needed.
void bind_devices(spec::Spec& spec) {
  std::vector<spec::Mount> binds;
  for (const spec::Device& device : std::exchange(spec.devices, {})) {
    // Read-only keeps the node's own mode from changing, and not the device from being written.
    binds.push_back({device.path, "bind", device.host_path, {"ro"}});
  }
  if (const auto dev = find_mount(spec, "/dev"); dev != spec.mounts.end() && dev->type != "bind") {
    spec.mounts.insert(dev + 1, binds.begin(), binds.end());
  }
  spec.allowed_devices.reset();
}

/// We may not mount a sysfs for the host's network, so the host's /sys is bound, with its cgroups.
void bind_host_sysfs(spec::Spec& spec) {
  if (const auto sys = find_mount(spec, "/sys"); sys != spec.mounts.end() && sys->type == "sysfs") {
    *sys = {"/sys", "bind", "/sys", {"rbind", "rro", "rnosuid", "rnodev", "rnoexec"}};
  }
}

void fit_to_groups(uid_t count, spec::Spec& spec) {
  constexpr gid_t terminal_group = 5;
  if (const auto pts = find_mount(spec, "/dev/pts");
      pts != spec.mounts.end() && count <= terminal_group) {
    std::erase(pts->options, fmt::format("gid={}", terminal_group));
  }
  if (const auto range = spec.sysctls.find("net/ipv4/ping_group_range");
      range != spec.sysctls.end()) {
    // The kernel compares the host's ids, and there root's group may lie above the others.
    range->second = count > 1 ? fmt::format("1 {}", std::min(count, ids_per_sandbox) - 1) : "0 0";
  }
}

/// Packages give files to users that cannot exist with a single id. So these calls report success
/// and do nothing, and the files stay root's.
void pretend_to_change_owners(spec::Spec& spec) {
  if (auto& profile = spec.security.seccomp) {
    profile->rules.insert(
        profile->rules.begin(),
        {{"chown", "fchown", "fchownat", "lchown", "setgroups"}, SECCOMP_RET_ERRNO});
  }
}

/// apt checks that it has really become the user `_apt`.
void keep_apt_root(const Directory& directory, spec::Spec& spec) {
  const auto has_apt = [](const std::string& layer) {
    return static_cast<bool>(open_resolving(Root::at(layer).fd(), "etc/apt/apt.conf.d",
                                            O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS));
  };
  const auto covers = [](const spec::Mount& mount) {
    return std::string_view(single_id_apt_config).starts_with(mount.destination + "/");
  };
  if (std::ranges::any_of(spec.root.overlay->layers, has_apt) &&
      std::ranges::none_of(spec.mounts, covers)) {
    replace_file(directory.fd(), "apt.conf", "APT::Sandbox::User \"root\";\n", Durability::cached,
                 0644);
    spec.mounts.push_back({single_id_apt_config, "bind", directory.path() + "/apt.conf", {"ro"}});
  }
}

}  // namespace

spec::UserNamespace nested_user_namespace() {
  return {same_ids("uid_map"), same_ids("gid_map")};
}

void adapt_to_rootless(const Directory& directory, spec::Spec& spec) {
  bind_devices(spec);
  if (!spec.namespaces.creates(CLONE_NEWNET)) {
    bind_host_sysfs(spec);
  }
  fit_to_groups(count_ids(read_id_map("gid_map")), spec);
  if (count_ids(read_id_map("uid_map")) == 1) {
    pretend_to_change_owners(spec);
    keep_apt_root(directory, spec);
  }
}

}  // namespace hutch::sandbox
