#pragma once

#include <memory>
#include <span>

#include "images/catalog.hpp"
#include "images/digest.hpp"
#include "images/stream/source.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {

/// Returns the uncompressed tar of the last of `diff_ids`, which are the lowest layers of an image
/// that `catalog` has. Its size is `Catalog::tar_size`. If the tar does not match its diff id, the
/// source throws instead of giving its last bytes. Several threads may each open and read one.
std::unique_ptr<Source> open_layer_tar(const Context& context, const Catalog& catalog,
                                       std::span<const Digest> diff_ids);

}  // namespace hutch::images
