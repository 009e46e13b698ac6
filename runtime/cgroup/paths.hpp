#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::cgroup {

/// The directories of one container's cgroups.
struct Paths {
  /// In the v2 tree, which always tracks, freezes and kills the processes.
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

}  // namespace hutch::cgroup
