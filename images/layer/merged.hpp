#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "images/image.hpp"
#include "images/layer/path.hpp"

namespace hutch::images {

struct MergedEntry;

/// A directory as overlayfs would show it, but with no mount. No method follows a link. The higher
/// layers may be a sandbox's, and so may have directories that were renamed from those below.
class MergedDirectory {
 public:
  /// An empty directory.
  MergedDirectory() = default;
  /// A directory that is no layer, so that overlayfs's attributes mean nothing in it.
  explicit MergedDirectory(Fd plain);
  /// The root of `layers`, which are lowest first.
  MergedDirectory(const std::vector<BorrowedFd>& layers, OverlayAttributes attributes);
  static MergedDirectory open(const std::vector<std::string>& layers, OverlayAttributes attributes);

  /// The directories that it is made of, highest first.
  [[nodiscard]] const std::vector<Fd>& parts() const { return parts_; }
  /// This includes the names that whiteouts hide, for which `find` returns nothing.
  [[nodiscard]] std::set<std::string> names() const;

  /// The entry refers to this directory, and must not outlive it.
  [[nodiscard]] std::optional<MergedEntry> find(const std::string& name) const;
  /// Returns `std::nullopt` unless `path`, which is not empty, leads to a directory.
  [[nodiscard]] std::optional<MergedEntry> find_directory(const Path& path) const;

 private:
  [[nodiscard]] MergedDirectory merge(std::size_t first_part, std::string name) const;
  /// Adds the parts that the layers below `layer` have at `path`.
  void add_parts_below(std::size_t layer, Path path);

  std::vector<Fd> parts_;
  /// The position in `roots_` of each part's layer.
  std::vector<std::size_t> layers_;
  std::optional<OverlayAttributes> attributes_;
  /// The layers, lowest first. A renamed directory has its old contents elsewhere in them.
  std::shared_ptr<const std::vector<Fd>> roots_;
};

struct MergedEntry {
  struct stat status {};
  /// The part of its directory that has it. `find_directory` leaves this closed.
  BorrowedFd parent;
  /// This has no parts unless it is a directory.
  MergedDirectory contents;
};

}  // namespace hutch::images
