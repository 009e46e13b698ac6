#pragma once

#include <optional>

#include "base/fd.hpp"
#include "images/layer/ingest.hpp"
#include "images/layer/pack.hpp"
#include "images/layer/stack.hpp"

namespace hutch::images {

/// Changes the top of `stack`, an overlayfs upper directory, into what unpacking its tar would
/// give. Hashes that tar without writing it, and fills the empty file `split`.
///
/// Returns `std::nullopt` if the directory holds something that only packing and unpacking can get
/// right. It can then still be packed with the same options.
std::optional<IngestedLayer> adopt_in_place(const LayerStack& stack, const PackOptions& options,
                                            BorrowedFd split);

}  // namespace hutch::images
