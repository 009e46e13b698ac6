#pragma once

#include <vector>

#include "images/layer/path.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Writes the top of `stack`, an overlayfs upper directory, as an OCI layer. The empty files and
/// directories that were made only to mount something at `mount_points` are left out. Nothing may
/// change the directory meanwhile.
void pack_layer(const LayerStack& stack, const std::vector<Path>& mount_points, TarWriter& tar,
                Warnings& warnings);

}  // namespace hutch::images
