#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::cgroup {

/// The directories of one container's cgroups. All are empty if it has none.
struct Paths {
  /// In the v2 tree, which tracks, freezes and kills the processes.
  std::string unified;
  /// Each is empty unless the host binds that controller to a v1 hierarchy.
  std::string memory;
  std::string cpu;
  std::string pids;
  /// Any other v1 hierarchies. The keys are their names below /sys/fs/cgroup, so a hierarchy with
  /// several controllers is here several times.
  std::map<std::string, std::string> others;

  /// Empty unless the controller is bound to v1.
  [[nodiscard]] std::string legacy_for(const std::string& controller) const;
  /// The v1 directories, each once.
  [[nodiscard]] std::vector<std::string> legacy() const;
  bool operator==(const Paths&) const = default;
};

/// Returns where the cgroup `name` belongs, given /proc/self/mountinfo and /proc/self/cgroup. On a
/// hybrid host that is below the caller's own cgroups. On pure v2 it is below the root, since a
/// cgroup that holds the caller cannot enable controllers for its children.
Paths plan_paths(std::string_view mountinfo, std::string_view membership, std::string_view name);

/// Calls `plan_paths` for the calling process.
Paths choose_paths(std::string_view name);

/// Adds a cgroup for each of `controllers` that the host binds to v1, below the caller's own and
/// only if the caller may create it. Paths that have no v1 cgroup yet stay as they are.
Paths with_legacy_cgroups(Paths paths, const std::vector<std::string>& controllers);

/// The cgroup `path` in every hierarchy. An absolute path starts at their mount points, a relative
/// one where `plan_paths` would put a name, and an empty one means the caller's own cgroups.
Paths plan_all_paths(std::string_view mountinfo, std::string_view membership,
                     std::string_view path);
Paths choose_all_paths(std::string_view path);

/// Places the cgroup at the top of the subtree that a rootless caller is in and may write to.
/// Returns `std::nullopt` if there is no such subtree, or if it belongs to the user's systemd.
std::optional<Paths> choose_delegated_paths(std::string_view name);

std::string unified_mount_point();
/// The v2 cgroup that a process is in.
std::string unified_directory_of(pid_t pid);
/// Whether the root of our cgroup namespace is mounted at `directory`.
bool is_namespace_root(const std::string& directory);

}  // namespace hutch::cgroup
