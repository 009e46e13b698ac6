#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "images/layer/path.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// A file of any type, in the layer that provides it.
struct Node {
  /// In the top layer, it lacks the extended attributes.
  Metadata metadata;
  ino_t inode = 0;
  dev_t device = 0;
  std::string symlink_target;
  bool in_top_layer = false;
};

/// The layers that a new one is put on, as overlayfs would merge them. No method follows a link or
/// changes them.
class LowerLayers {
 public:
  virtual ~LowerLayers() = default;

  virtual std::optional<Node> find(const Path& path) = 0;
  // These two may include paths that a later layer hides.
  virtual std::vector<Path> list_root() = 0;
  /// Returns `path`, which must exist, and the other hard links to its file.
  virtual std::vector<Path> names_of(const Path& path) = 0;
  /// Copies the regular file at `path` into the empty `file`.
  virtual void copy_content(const Path& path, BorrowedFd file) = 0;
};

}  // namespace hutch::images
