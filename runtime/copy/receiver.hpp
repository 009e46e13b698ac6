#pragma once

#include "runtime/copy/destination.hpp"
#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {

/// Writes the tree in a stream, merging it with directories that exist. It follows no link below
/// the destination, and a file takes its name only when it is whole. On the host, files lose their
/// setuid and setgid bits.
void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress = {});

}  // namespace hutch::copy
