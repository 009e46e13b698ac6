#pragma once

#include <string>
#include <string_view>

#include "runtime/workspace/jobs.hpp"

// The work on shared layers that only root can do.
namespace hutch::workspace {

/// Moves the files of `tree` to `layer`, which does not exist yet. With `tree` on top of `layer`,
/// overlayfs then shows what `tree` alone did. Does nothing if the files are quick to copy.
///
/// Files with several names stay in `tree`. In a layer, a write through one name would part it from
/// the others.
struct Detach {
  static constexpr std::string_view name = "detach";
  std::string tree;
  std::string layer;
  /// The tree is no overlay's. If it has a file that looks like a whiteout, it is left alone.
  bool is_plain = false;
  bool user_attributes = false;
};
struct Detached {
  static constexpr std::string_view name = "detached";
  bool moved = false;
};
Detached perform(const Detach& job);

/// Does the part of a `Clone` for a tree that has `layers`.
void clone_with_layers(const Clone::Tree& tree);

}  // namespace hutch::workspace
