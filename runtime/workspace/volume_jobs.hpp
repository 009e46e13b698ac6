#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/workspace/jobs.hpp"

// The work on a volume's files that only root can do. Run these with `perform_as_root`.
namespace hutch::workspace {

/// If the volume is empty, gives it the files and the owner of a directory of an image. The caller
/// is one of the volume's users.
///
/// The files are copied to `draft` without a lock. Of all who race, only the first to take the lock
/// moves its copy in. Sandboxes may have the volume mounted, so its entries are moved one by one,
/// and `FinishFill` completes that if it is interrupted.
struct Fill {
  static constexpr std::string_view name = "fill";
  std::string volume;
  /// Lowest first.
  std::vector<std::string> layers;
  bool user_attributes = false;
  /// The directory in the image.
  std::string path;
  /// An empty directory on the store's filesystem.
  std::string draft;
  /// The copy is on the disk before it counts.
  bool syncs = true;

  [[nodiscard]] std::size_t layer_count() const { return layers.size(); }
};
Finished perform(const Fill& job);

struct FinishFill {
  static constexpr std::string_view name = "finish-fill";
  std::string volume;
};
Finished perform(const FinishFill& job);

/// Adds up the blocks that a tree takes. Others may be changing it.
struct Measure {
  static constexpr std::string_view name = "measure";
  std::string directory;
};
struct Measured {
  static constexpr std::string_view name = "measured";
  std::uint64_t bytes = 0;
};
Measured perform(const Measure& job);

}  // namespace hutch::workspace
