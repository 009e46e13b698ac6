#pragma once

#include <string>

#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/layers.hpp"

// Moves files into shared layers, and copies them out again.
namespace hutch::workspace {

/// Moves the files of `tree` to `layer`, which does not exist yet. With `tree` on top of `layer`,
/// overlayfs then shows what `tree` alone did. Returns false, and does nothing, if the files are
/// quick to copy, or if a plain tree has one that looks like a whiteout.
///
/// Files with several names stay in `tree`. In a layer, a write through one name would part it from
/// the others.
bool try_move_to_layer(const std::string& tree, const std::string& layer, TreeKind kind);

/// Does the part of a `Clone` for a tree that has `layers`.
void clone_with_layers(const Clone::Tree& tree);

}  // namespace hutch::workspace
