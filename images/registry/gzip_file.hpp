#pragma once

#include "base/fd.hpp"
#include "images/format/manifest.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Compresses `input` into the empty `file`, and returns the result's digest and size. The same
/// input gives the same bytes, whatever the processor, the time and the sizes of its chunks.
Descriptor write_gzip_file(Source& input, BorrowedFd file);

}  // namespace hutch::images
