#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "images/image.hpp"
#include "images/layer/merged.hpp"
#include "images/layer/path.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// A file of any type, in the layer that provides it.
struct Node {
  /// For a file in the top layer, the extended attributes are left out.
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

/// `layers` are directories, lowest first.
std::unique_ptr<LowerLayers> make_lower_layers(std::vector<Fd> layers,
                                               OverlayAttributes attributes);

/// Throws if `name` is a symbolic link.
Fd open_subdirectory(BorrowedFd parent, const std::string& name);
/// Opens each of `names` in turn. Returns an empty `Fd` and sets errno if one is not a directory.
Fd try_open_below(BorrowedFd directory, std::span<const std::string> names);
/// Returns where the layers below `layer` have the contents of `directory`, or `std::nullopt` if
/// it hides them.
std::optional<Path> lower_directory(BorrowedFd layer, const Path& directory,
                                    OverlayAttributes attributes);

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
  /// This needs a stack that was made from directories.
  [[nodiscard]] MergedDirectory merged() const { return {directories_, attributes_}; }

  /// Replaces the links in `path` by their targets, as if the stack were "/". The result need not
  /// exist.
  [[nodiscard]] Path resolve(const Path& path, Follow follow) const;

  /// These follow no links.
  [[nodiscard]] std::optional<Node> find(const Path& path) const;
  /// Returns what would be visible if the top layer had no entry of its own at `path`.
  [[nodiscard]] std::optional<Node> find_below_top(const Path& path) const;
  /// Returns where the lower layers have `path`, which is elsewhere if a sandbox has renamed one of
  /// its parents. Returns `std::nullopt` if the top layer hides them there.
  [[nodiscard]] std::optional<Path> lower_path(const Path& path) const;

 private:
  /// The stack that an archive is unpacked onto has none, which spares it a call for each parent.
  [[nodiscard]] bool may_have_renames() const { return !directories_.empty(); }

  std::vector<BorrowedFd> directories_;
  Fd top_;
  std::unique_ptr<LowerLayers> lower_;
  OverlayAttributes attributes_;
};

}  // namespace hutch::images
