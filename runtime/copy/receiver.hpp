#pragma once

#include "runtime/copy/destination.hpp"
#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

/// Creates the tree that a stream holds, and merges it with directories that exist. It follows no
/// symlink below the destination, and a file takes its name only when it is complete.
void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress = {});

}  // namespace hutch::copy
