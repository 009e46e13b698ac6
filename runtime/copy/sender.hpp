#pragma once

#include <string>

#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

struct Source {
  std::string path;
  /// Follows a symlink at `path`. Symlinks below it are always copied as symlinks.
  bool follow_link = false;
};

/// Returns the last name in `path`, or "." if it means a directory's contents, as "dir/." does.
std::string name_of_copy(const std::string& path);

/// Sends a file or tree. Devices and sockets in a tree are left out.
void send_tree(const Side& side, const Source& source, Writer& writer,
               const Progress& progress = {});

}  // namespace hutch::copy
