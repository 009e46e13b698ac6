#include "runtime/sandbox/plan/rootless.hpp"

#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/root.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* ping_groups_sysctl = "net/ipv4/ping_group_range";

IdMap same_ids(const char* file) {
  IdMap map = read_id_map(file);
  for (IdExtent& extent : map) {
    extent.outside = extent.inside;
  }
  return map;
}

/// Returns `same` with the ids 0 and `kept` exchanged. If `kept` is too large to be among them,
/// root takes the last id in its place.
IdMap exchange_with_root(const IdMap& same, uid_t kept) {
  const uid_t roots = std::min(kept, count_ids(same) - 1);
  IdMap map = {{0, roots, 1}, {kept, 0, 1}};
  // An extent must lie within one extent of our own namespace, so those are only cut.
  for (const IdExtent& extent : same) {
    const auto add = [&](uid_t first, uid_t end) {
      first = std::max(first, extent.inside);
      end = std::min(end, extent.inside + extent.count);
      if (first < end) {
        map.push_back({first, first, end - first});
      }
    };
    add(1, roots);
    add(roots + 1, count_ids(same));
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

/// We may not mount a filesystem that shows a namespace of the host's, so the host's own mount is
/// bound, with those below it.
void bind_host_filesystem(spec::Spec& spec, const char* path, std::string_view type,
                          bool read_only) {
  const auto mount = find_mount(spec, path);
  if (mount == spec.mounts.end() || mount->type != type) {
    return;
  }
  if (::access(path, F_OK) < 0) {
    spec.mounts.erase(mount);
    return;
  }
  *mount = {path, "bind", path, {"rbind", "rnosuid", "rnodev", "rnoexec"}};
  if (read_only) {
    mount->options.emplace_back("rro");
  }
}

/// For the groups that may ping, the kernel compares the host's ids. There our own group may lie
/// above the others, so no range has both.
std::string subordinate_groups(uid_t count) {
  return fmt::format("1 {}", std::min(count, ids_per_sandbox) - 1);
}

void fit_to_groups(uid_t count, spec::Spec& spec) {
  constexpr gid_t terminal_group = 5;
  if (const auto pts = find_mount(spec, "/dev/pts");
      pts != spec.mounts.end() && count <= terminal_group) {
    std::erase(pts->options, fmt::format("gid={}", terminal_group));
  }
  if (const auto range = spec.sysctls.find(ping_groups_sysctl);
      range != spec.sysctls.end() && range->second == "0 65535") {
    range->second = count > 1 ? subordinate_groups(count) : "0 0";
  }
}

/// Packages give files to users that cannot exist with a single id. So these calls report success
/// and do nothing, and the files stay root's.
void pretend_to_change_owners(spec::Spec& spec) {
  if (auto& profile = spec.security.seccomp) {
    profile->rules.insert(profile->rules.begin(),
                          {{"chown", "chown32", "fchown", "fchown32", "fchownat", "lchown",
                            "lchown32", "setgroups", "setgroups32"},
                           SECCOMP_RET_ERRNO});
  }
}

/// apt checks that it has really become the user `_apt`.
void keep_apt_root(const Directory& directory, spec::Spec& spec) {
  const auto has_apt = [](const std::string& layer) {
    return static_cast<bool>(open_resolving(Root::at(layer).fd(), "etc/apt/apt.conf.d",
                                            O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS));
  };
  const auto covers = [](const spec::Mount& mount) {
    return is_at_or_below(single_id_apt_config, mount.destination);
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

void keep_ids(std::string_view user, spec::Spec& spec) {
  const Cut ids = cut(user, ':');
  const uid_t uid = parse_integer<uid_t>(ids.before).value_or(0);
  const gid_t gid = parse_integer<gid_t>(ids.after.value_or("")).value_or(0);
  if (uid == 0) {
    return;
  }
  spec::UserNamespace& maps = spec.user_namespace.value();
  if (count_ids(maps.uids) == 1) {
    fail(ErrorCode::unsupported,
         "--userns keep-id needs subordinate ids for the sandbox's root; see 'hutch doctor'");
  }
  const auto range = spec.sysctls.find(ping_groups_sysctl);
  if (range != spec.sysctls.end() && range->second == subordinate_groups(count_ids(maps.gids))) {
    range->second = fmt::format("{0} {0}", gid);
  }
  maps.uids = exchange_with_root(maps.uids, uid);
  if (gid != 0) {
    maps.gids = exchange_with_root(maps.gids, gid);
  }
}

uid_t host_uid_of(uid_t uid) {
  const IdMap map = read_id_map("uid_map");
  const auto holds = [uid](const IdExtent& extent) { return uid - extent.inside < extent.count; };
  const auto extent = std::ranges::find_if(map, holds);
  return extent != map.end() ? extent->outside + (uid - extent->inside) : uid;
}

void adapt_to_rootless(const Directory& directory, spec::Spec& spec) {
  bind_devices(spec);
  if (!spec.namespaces.has(CLONE_NEWNET)) {
    bind_host_filesystem(spec, "/sys", "sysfs", true);
  }
  if (!spec.namespaces.has(CLONE_NEWPID)) {
    bind_host_filesystem(spec, "/proc", "proc", false);
  }
  if (!spec.namespaces.has(CLONE_NEWIPC)) {
    bind_host_filesystem(spec, "/dev/mqueue", "mqueue", false);
  }
  fit_to_groups(count_ids(read_id_map("gid_map")), spec);
  if (count_ids(read_id_map("uid_map")) == 1) {
    pretend_to_change_owners(spec);
    keep_apt_root(directory, spec);
  }
}

}  // namespace hutch::sandbox
