#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "images/build/patterns.hpp"
#include "images/build/sources.hpp"
#include "images/layer/merged.hpp"

namespace hutch::images {

/// A file of any type in a `SourceTree`.
struct SourceNode {
  using Pointer = std::shared_ptr<const SourceNode>;

  /// This is null for the root.
  Pointer parent;
  /// Its name in `found.parent`.
  std::string name;
  MergedEntry found;
  /// For a directory's entries. If it matches the directory, only exceptions bring that back.
  Matcher ignored{};

  [[nodiscard]] bool is_directory() const { return S_ISDIR(found.status.st_mode); }
};

/// The files of a context that its .dockerignore leaves, or those of some layers. The kernel is
/// never asked to follow a link or "..", so no lookup leaves the tree, however that changes.
class SourceTree {
 public:
  /// Opens the origin's context.
  explicit SourceTree(const Origin& origin);
  explicit SourceTree(MergedDirectory layers);
  SourceTree(const SourceTree&) = delete;
  SourceTree& operator=(const SourceTree&) = delete;

  [[nodiscard]] bool is_context() const { return store_.has_value(); }

  /// These two return null if there is no such file. The first follows no link.
  [[nodiscard]] SourceNode::Pointer child(const SourceNode::Pointer& directory,
                                          const std::string& name) const;
  /// Follows links as if the tree were "/".
  [[nodiscard]] SourceNode::Pointer resolve(std::string_view path) const;
  /// Starts at `directory`.
  [[nodiscard]] SourceNode::Pointer resolve(std::string_view path,
                                            SourceNode::Pointer directory) const;

  /// Returns `std::nullopt` if it is missing. It must be a regular file of at most `limit` bytes.
  [[nodiscard]] std::optional<std::string> try_read_file(const std::string& path,
                                                         std::size_t limit) const;

 private:
  void set_root(MergedDirectory contents);

  std::vector<Matcher::Rule> ignored_;
  std::optional<struct stat> store_;
  SourceNode::Pointer root_;
};

/// Opens a regular file, and sets `status`. Throws if something else has taken its name.
Fd open_regular_file(const SourceNode& file, struct stat& status);

}  // namespace hutch::images
