#pragma once

#include <cstdint>

#include "base/fd.hpp"
#include "images/confined/launcher.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Fills the empty file `split` for a layer that is unpacked already, at the top of `stack`. `tar`
/// has `size` bytes. Content is left out of the split only where a file of the layer is the same,
/// so nothing is lost if a file is damaged.
void split_unpacked_layer(const Launcher& launcher, Source& tar, std::uint64_t size,
                          const LayerStack& stack, BorrowedFd split);

}  // namespace hutch::images
