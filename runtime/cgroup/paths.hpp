#pragma once

#include <sys/types.h>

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

  /// The v1 directories, each once.
  [[nodiscard]] std::vector<std::string> legacy() const;
  bool operator==(const Paths&) const = default;
};

/// Where the cgroup `name` belongs, given /proc/self/mountinfo and /proc/self/cgroup. On a hybrid
/// host that is below the caller's own cgroups. On pure v2 it is below the root, since a cgroup
/// that holds the caller cannot hand controllers down.
Paths plan_paths(std::string_view mountinfo, std::string_view membership, std::string_view name);

/// The same, for the calling process.
Paths choose_paths(std::string_view name);

/// For a rootless caller: at the top of the subtree that it is in and may write to. Nothing if
/// there is none, or if that belongs to the user's systemd.
std::optional<Paths> choose_delegated_paths(std::string_view name);

/// The v2 cgroup that a process is in.
std::string unified_directory_of(pid_t pid);
/// Whether the root of our cgroup namespace is mounted at `directory`.
bool is_namespace_root(const std::string& directory);

}  // namespace hutch::cgroup
