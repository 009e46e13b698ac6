#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "images/build/source_tree.hpp"
#include "images/build/sources.hpp"
#include "images/layer/path.hpp"

namespace hutch::images {

/// A file that a source selects. Its references are valid while it is being visited.
struct SourceEntry {
  const SourceNode& node;
  /// Below the match that it belongs to. It is empty for the match itself, which comes first.
  const Path& path;
  /// What a copy of it is called. For a match that is a link, that is the link's name.
  std::string_view name;
  std::string symlink_target{};
  /// The `path` of an earlier entry of the match that is the same regular file, or null.
  const Path* hard_link = nullptr;
  /// A directory that --parents or --exclude keep only for something in it.
  bool is_implied = false;

  [[nodiscard]] const struct stat& status() const { return node.found.status; }
  [[nodiscard]] bool has_content() const {
    return S_ISREG(status().st_mode) && hard_link == nullptr;
  }
};

/// Visits what a source of the kind `path` or `pattern` selects, in the order of the names, and
/// each directory before its contents. A source that is missing is an error, unless it has
/// wildcards.
void walk_source(const SourceTree& tree, const CopySource& source,
                 const std::function<void(const SourceEntry&)>& visit);

/// Appends what a copy keeps of the entry, apart from its times, owner, attributes and content.
void describe_entry(const SourceEntry& entry, std::string& text);

}  // namespace hutch::images
