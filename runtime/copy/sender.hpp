#pragma once

#include <string>

#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

struct Source {
  std::string path;
  /// Copies what a link at `path` leads to. Links below it are always copied as links.
  bool follow_link = false;
};

/// What a copy of `path` is called: "." if it stands for a directory's contents, as "dir/." does.
std::string name_of_copy(const std::string& path);

/// Sends a file or tree. Devices and sockets in a tree are left out.
void send_tree(const Side& side, const Source& source, Writer& writer,
               const Progress& progress = {});

}  // namespace hutch::copy
