#include "runtime/oci/cgroups.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/devices.hpp"
#include "runtime/cgroup/placement.hpp"
#include "runtime/cgroup/scope.hpp"
#include "runtime/cgroup/tuning.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/rootfs.hpp"

namespace hutch::oci {
namespace {

constexpr const char* claim_attribute = "user.hutch-oci";

cgroup::Paths enter_scope(const std::string& path, const std::string& id) {
  const std::string full = path.empty() ? ":hutch-oci:" + id : path;
  const auto parts = split(full, ':');
  if (parts.size() != 3 || parts[2].empty() || parts[2].ends_with(".slice")) {
    fail(ErrorCode::invalid_argument,
         "linux.cgroupsPath: with --systemd-cgroup it is SLICE:PREFIX:NAME, not {}", quote(path));
  }
  const char* default_slice = is_host_root() ? "system.slice" : "user.slice";
  return cgroup::enter_scope(
      fmt::format("{}{}{}.scope", parts[1], parts[1].empty() ? "" : "-", parts[2]),
      parts[0].empty() ? default_slice : std::string(parts[0]));
}

}  // namespace

cgroup::Paths place_cgroups(const Config& config, const std::string& id, bool use_systemd) {
  const std::string& wanted = config.cgroups_path;
  const bool privileged = is_host_root();
  // Another --root may have the same id.
  const std::string path = wanted.empty()
                               ? fmt::format("hutch-oci-{}-{}", id.substr(0, 64), random_hex(8))
                               : clean_path(wanted).substr(wanted.starts_with('/') ? 0 : 1);
  if (!use_systemd && !privileged && wanted.empty()) {
    return cgroup::choose_delegated_paths(path).value_or(cgroup::Paths{});
  }
  cgroup::Paths paths = use_systemd ? enter_scope(wanted, id) : cgroup::choose_all_paths(path);
  // At a reload, systemd takes the controllers that it does not need from the root's children. It
  // cannot while one of them passes them on.
  if (!use_systemd && wanted.empty() && paths.legacy().empty() &&
      ::access("/run/systemd/system", F_OK) == 0) {
    paths = cgroup::choose_all_paths("hutch-oci/" + path);
  }
  return privileged ? paths : cgroup::keep_permitted(std::move(paths));
}

void require_unclaimed(const cgroup::Paths& paths, const std::string& state_directory) {
  std::array<char, PATH_MAX + 1> owner{};
  if (::getxattr(paths.unified.c_str(), claim_attribute, owner.data(), PATH_MAX) > 0 &&
      owner.data() != state_directory && ::access(owner.data(), F_OK) == 0) {
    fail(ErrorCode::conflict, "linux.cgroupsPath: the container at {} has it; delete that first",
         quote(owner.data()));
  }
}

void claim(BorrowedFd cgroup, const std::string& state_directory) {
  check(
      ::fsetxattr(cgroup.get(), claim_attribute, state_directory.data(), state_directory.size(), 0),
      "claim the cgroup");
}

void release_claim(const std::string& cgroup) {
  if (const Fd directory = try_open_file(current_directory, cgroup, O_RDONLY | O_DIRECTORY)) {
    ::fremovexattr(directory.get(), claim_attribute);
    if (is_host_root()) {
      cgroup::remove_device_rules(directory);
    }
  }
}

void apply_tuning(const spec::Tuning& tuning, const cgroup::Paths& paths) {
  const std::vector<cgroup::Setting> settings = cgroup::plan_settings(tuning, paths);
  if (!paths.unified.empty()) {
    std::set<std::string> controllers = cgroup::controllers_for(settings, paths);
    controllers.insert("io");  // Engines show its counters.
    cgroup::create_all(paths, controllers);
  }
  cgroup::write_settings(settings);
  cgroup::copy_to_scope(paths);
}

void apply_device_rules(const Config& config, BorrowedFd cgroup) {
  std::vector<spec::DeviceRule> rules = config.resources.devices;
  const bool allows_all = !rules.empty() && rules.back() == spec::DeviceRule{'a', {}, {}, "rwm"};
  if (allows_all || !is_host_root()) {
    return;
  }
  std::ranges::copy(container::default_device_rules(), std::back_inserter(rules));
  in_context("linux.resources.devices", [&] { cgroup::restrict_devices(cgroup, rules); });
}

void show_cgroups(spec::Spec& spec, const cgroup::Paths& paths) {
  const cgroup::Paths shown = paths.unified.empty() ? cgroup::choose_all_paths("") : paths;
  for (spec::Mount& mount : spec.mounts) {
    if (mount.type != "cgroup2" && (mount.type != "cgroup" || !shown.legacy().empty())) {
      continue;
    }
    if (spec.namespaces.has(CLONE_NEWCGROUP)) {
      mount.type = "cgroup2";
    } else {
      // Without a cgroup namespace, paths in /proc/self/cgroup start at the top of the tree. That
      // is bound, because mounting it again would reset its options.
      mount.type = "bind";
      mount.source = cgroup::unified_mount_point();
    }
  }
  spec.mounts = container::expand_cgroup_mounts(spec.mounts, shown);
}

}  // namespace hutch::oci
