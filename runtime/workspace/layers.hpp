#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/store_directory.hpp"

// A shared layer holds the files of a large snapshot. It never changes, and forks lie on it as a
// sandbox does on its image. Only the host's root has them, since a user's overlay could not rename
// their directories.
//
// A tree at `PATH` that lies on layers has a reference to each beside it: `PATH.0` for the lowest,
// then `PATH.1`, and so on. A reference is a hard link to a file in the layer's directory. So the
// kernel counts a layer's users, and whatever deletes a user's directory also releases its layers.
namespace hutch::workspace {

/// Each layer slows a start, and each lookup of a missing file.
inline constexpr std::size_t max_shared_layers = 8;

/// Returns the directories that `tree` lies on, lowest first.
std::vector<std::string> layers_below(const StoreDirectory& store, const std::string& tree);
bool lies_on_layers(const std::string& tree);

/// Lays `tree` on the layers of `model`. The caller must check afterwards that the owner of `model`
/// was not removed meanwhile.
void share_layers(const std::string& model, const std::string& tree);
/// If it is interrupted, running it again finishes it.
void release_layers(const std::string& tree);

enum class TreeKind {
  /// It holds overlayfs's whiteouts and marks.
  overlay,
  /// What looks like a whiteout in it is one of its files.
  plain,
};
/// Moves the files of `tree` into a new layer below it, unless they are quick to copy. The layer is
/// on the disk when this returns. Nobody else may be using `tree`.
void move_to_new_layer(const StoreDirectory& store, const std::string& tree, TreeKind kind);

/// Call it after deleting a tree that may have had references. It waits for no other process.
void delete_unused_layers(const StoreDirectory& store);
/// The bytes that all layers take on the disk.
std::uint64_t measure_layers(const StoreDirectory& store);
/// The same for the layers that would be unused without `owners`, the directories of some
/// sandboxes.
std::uint64_t measure_layers_freed_by(const StoreDirectory& store,
                                      const std::set<std::string>& owners);

}  // namespace hutch::workspace
