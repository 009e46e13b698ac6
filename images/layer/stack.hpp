#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "images/image.hpp"
#include "images/layer/lower_layers.hpp"
#include "images/layer/path.hpp"

namespace hutch::images {

/// Throws if `name` is a symbolic link.
Fd open_subdirectory(BorrowedFd parent, const std::string& name);
/// Opens each of `names` in turn. Returns an empty `Fd` and sets errno if one is not a directory.
Fd try_open_below(BorrowedFd directory, std::span<const std::string> names);

/// Unpacked layers, seen as overlayfs would merge them, but with no mount. The kernel is never
/// asked to follow a link, so no lookup can leave them.
class LayerStack {
 public:
  enum class Follow { all_links, lower_links };

  LayerStack(std::unique_ptr<LowerLayers> lower, Fd top, OverlayAttributes attributes)
      : top_(std::move(top)), lower_(std::move(lower)), attributes_(attributes) {}
  /// `layers` are directories, lowest first. There is at least one.
  LayerStack(std::vector<Fd> layers, OverlayAttributes attributes);

  [[nodiscard]] BorrowedFd top() const { return top_; }
  [[nodiscard]] LowerLayers& lower() const { return *lower_; }
  [[nodiscard]] OverlayAttributes attributes() const { return attributes_; }

  /// Replaces the links in `path` by their targets, as if the stack were "/". The result need not
  /// exist.
  [[nodiscard]] Path resolve(const Path& path, Follow follow) const;

  /// These follow no links.
  [[nodiscard]] std::optional<Node> find(const Path& path) const;
  /// Returns what would be visible if the top layer had no entry of its own at `path`.
  [[nodiscard]] std::optional<Node> find_below_top(const Path& path) const;

 private:
  Fd top_;
  std::unique_ptr<LowerLayers> lower_;
  OverlayAttributes attributes_;
};

}  // namespace hutch::images
