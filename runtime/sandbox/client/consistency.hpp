#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// The paths in the sandbox for which Hutch may have made an empty file or directory.
std::vector<std::string> mount_points_of(const Record& record);

enum class Consistency {
  /// For files that no sandbox or copy changes, such as a snapshot's.
  none,
  /// No copy into the sandbox runs meanwhile.
  no_copies_in,
  /// The sandbox is frozen too, if it has cgroups.
  frozen,
};

/// Lets `work` read a sandbox's files under a shared lock, so the sandbox cannot start meanwhile.
/// Throws afterwards if it was thawed or removed, since `work` may have seen inconsistent files.
void read_files(const Handle& sandbox, Consistency consistency,
                const std::function<void(const Handle::Locked&)>& work);
/// Throws if the sandbox is running, and has no cgroup that a hold could have frozen.
void require_frozen(const Handle::Locked& sandbox);

}  // namespace hutch::sandbox
