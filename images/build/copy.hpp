#pragma once

#include <optional>
#include <string>
#include <vector>

#include "images/digest.hpp"

namespace hutch::images {

struct CopySource {
  enum class Kind { path, url, heredoc };

  Kind kind = Kind::path;
  /// A path, which may have wildcards, or a URL, or the name of the heredoc's file.
  std::string name;
  /// Of a heredoc.
  std::string content{};
};

/// A COPY or an ADD, with its variables expanded. The flags are as the Dockerfile has them.
struct Copy {
  std::vector<CopySource> sources;
  /// An absolute path. A final slash says that it is a directory.
  std::string destination{};
  /// The diff ids of the stage or image to copy from, lowest first. Without them, it is the
  /// context.
  std::optional<std::vector<Digest>> from{};
  /// For ADD: a path that holds a tar is unpacked.
  bool unpacks = false;
  std::string chown{};
  std::string chmod{};
  /// Of a URL's content, as in "sha256:...".
  std::string checksum{};
  bool link = false;
  bool parents = false;
  std::vector<std::string> excludes{};
};

}  // namespace hutch::images
