#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "images/digest.hpp"

// What a COPY, an ADD or a bind reads, and where it puts that.
namespace hutch::images {

/// The files that paths are looked up in: a stage's or an image's, or else the context's.
struct Origin {
  /// Diff ids, lowest first.
  std::optional<std::vector<Digest>> layers{};
  /// The context's absolute path.
  std::string directory{};
  /// The patterns of its .dockerignore.
  std::vector<std::string> ignored{};
  /// The store's path. No context shows that directory.
  std::string store{};
  /// The context was unpacked for this build, so no later one will see its files.
  bool is_temporary = false;
};

struct CopySource {
  enum class Kind {
    path,     ///< Within the origin.
    pattern,  ///< A path that may have wildcards.
    text,     ///< A file that holds `content`.
    download  ///< The file of the host whose path is `content`.
  };

  Kind kind = Kind::path;
  /// The path, or the name that the file is to have.
  std::string name{};
  std::string content{};
  /// Of the content of a text or a download.
  Digest digest{};
  /// Of a download, in seconds since 1970.
  std::int64_t modified = 0;

  /// A file that holds a tar stands for its entries.
  bool unpacks = false;
  /// As COPY's --parents and --exclude.
  bool keeps_parents = false;
  std::vector<std::string> excludes{};
};

struct Placement {
  /// An absolute path. A final slash says that it is a directory.
  std::string destination{};
  /// As COPY's flags of these names.
  std::string chown{};
  std::string chmod{};
  bool link = false;
};

}  // namespace hutch::images
