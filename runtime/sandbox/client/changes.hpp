#pragma once

#include <functional>
#include <string>
#include <vector>

#include "images/image.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// How a sandbox differs from its image.
struct Changes {
  std::string image_id;
  /// The overlay's upper directory.
  std::string upper;
  /// Paths in the sandbox for which Hutch may have made an empty file or directory.
  std::vector<std::string> mount_points;
  /// The image's, with the command, user and directory that the sandbox's settings replaced.
  images::RunConfig config;
};

std::vector<std::string> mount_points_of(const Record& record);

enum class Stillness {
  /// For what no sandbox or copy changes, such as a snapshot.
  none,
  /// No copy into the sandbox is under way.
  no_copies,
  /// The sandbox is frozen too, if it has cgroups.
  frozen,
};

/// Lets `work` read a sandbox's files, as others may at the same time. It cannot start meanwhile.
/// Throws afterwards if it was thawed or removed, since `work` may then have seen a mixture.
void read_files(const Handle& sandbox, Stillness stillness,
                const std::function<void(const Handle::Locked&)>& work);
/// Throws if the sandbox is running, and has no cgroup that a hold could have frozen.
void require_frozen(const Handle::Locked& sandbox);

/// As `read_files`.
void with_changes(const Handle& sandbox, bool pause,
                  const std::function<void(const Changes&)>& read);

}  // namespace hutch::sandbox
