#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "images/image.hpp"
#include "images/layer/path.hpp"

namespace hutch::images {

/// Refuses a link.
Fd open_subdirectory(BorrowedFd parent, const std::string& name);

/// Unpacked layers, seen as overlayfs would merge them, but with no mount. The kernel is never
/// asked to follow a link, so no lookup can leave them.
class LayerStack {
 public:
  /// A file in the layer that provides it.
  struct Node {
    Fd directory;
    std::string name;
    struct stat status;
    bool in_top_layer;
  };

  enum class Follow { all_links, lower_links };

  /// `layers` are directories, lowest first. There is at least one.
  LayerStack(std::vector<Fd> layers, OverlayAttributes attributes)
      : layers_(std::move(layers)), attributes_(attributes) {}

  [[nodiscard]] BorrowedFd top() const { return layers_.back(); }
  [[nodiscard]] std::span<const Fd> lower_layers() const {
    return std::span(layers_).first(layers_.size() - 1);
  }
  [[nodiscard]] OverlayAttributes attributes() const { return attributes_; }

  /// Replaces the links in `path` by their targets, as if the stack were "/". The result need not
  /// exist.
  [[nodiscard]] Path resolve(const Path& path, Follow follow) const;

  /// These follow no links.
  [[nodiscard]] std::optional<Node> find(const Path& path) const;
  /// What would show if the top layer had no entry of its own at `path`.
  [[nodiscard]] std::optional<Node> find_below_top(const Path& path) const;

 private:
  struct Sighting {
    std::optional<Node> node;
    /// A parent of the path hides the layers further down.
    bool covers = false;
  };

  [[nodiscard]] Sighting look_in(std::size_t layer, const Path& path) const;
  [[nodiscard]] std::optional<Node> find_among(std::size_t lowest_layers, const Path& path) const;

  std::vector<Fd> layers_;
  OverlayAttributes attributes_;
};

}  // namespace hutch::images
