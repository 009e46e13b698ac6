#pragma once

#include <string>

namespace hutch::copy {

/// As with `docker cp`, a copy goes into `path` if that is a directory, and otherwise replaces it.
struct Destination {
  std::string path;
  /// The result of `name_of_copy` for the source.
  std::string source_name;
  /// Creates the missing directories of `path`. With a final slash, `path` itself is one of them.
  bool create_parents = false;
  /// Refuses a `path` that is not an existing directory.
  bool must_be_directory = false;
  /// Saves a single file as an editor would: it follows symlinks, and the file keeps its owner.
  bool saves = false;
  /// With `saves`, a file that exists also keeps its mode.
  bool keeps_mode = false;
};

}  // namespace hutch::copy
