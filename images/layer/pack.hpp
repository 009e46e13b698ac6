#pragma once

#include <vector>

#include "images/layer/path.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// What a layer is not to hold.
struct Omissions {
  /// The empty files and directories that were made only to mount something there.
  std::vector<Path> mount_points;
  /// Whatever is there, and the directories that were made only for it.
  std::vector<Path> trees;
};

/// Writes the top of `stack`, an overlayfs upper directory, as an OCI layer. Nothing may change the
/// directory meanwhile.
void pack_layer(const LayerStack& stack, const Omissions& omissions, TarWriter& tar,
                Warnings& warnings);

}  // namespace hutch::images
