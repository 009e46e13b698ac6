#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "images/layer/path.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// What to leave out of a layer.
struct Exclusions {
  /// The empty files and directories that were made only to mount something there.
  std::vector<Path> mount_points;
  /// These paths with all below them, and the directories that were made only for them.
  std::vector<Path> trees;
};

struct PackOptions {
  Exclusions exclusions;
  /// A later time of modification becomes this one, in seconds since 1970.
  std::optional<std::int64_t> latest_time;
};

/// Returns the paths that may exist only because of `exclusions`: theirs, and their parents.
std::set<Path> paths_made_for_mounts(const LayerStack& stack, const Exclusions& exclusions);

/// Whether each file went into the tar with the content that it has on disk.
enum class Packed { verbatim, edited };

/// Writes the top of `stack`, an overlayfs upper directory, as an OCI layer. Nothing may change the
/// directory meanwhile. `latest_time` is as in `PackOptions`.
Packed pack_layer(const LayerStack& stack, const Exclusions& exclusions, TarWriter& tar,
                  Warnings& warnings, std::optional<std::int64_t> latest_time = {});

}  // namespace hutch::images
