#pragma once

#include <string>

#include "runtime/copy/side.hpp"

namespace hutch::copy {

struct Destination {
  std::string path;
  /// From `name_of_copy`.
  std::string source_name;
  /// Creates what is missing of `path`'s directories. A final slash makes it one too.
  bool create_parents = false;
  /// Refuses to make `path` itself the copy.
  bool must_be_directory = false;
  /// The one file is saved as an editor would: through links, and with the owner that it had.
  bool saves = false;
  /// With `saves`: a file that exists keeps its mode too.
  bool keeps_mode = false;
};

/// The copy is `name` in `directory`. A name of "." stands for that directory itself.
struct Place {
  Fd directory;
  std::string name;
};

/// Decides as `docker cp` does: into a directory that exists, and otherwise in place of `path`.
Place find_place(const Side& side, const Destination& destination, bool source_is_directory);

}  // namespace hutch::copy
