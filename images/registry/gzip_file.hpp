#pragma once

#include "base/fd.hpp"
#include "images/format/manifest.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Compresses `input` into `file`, and returns the digest and size of the result. The same input
/// gives the same bytes, whatever the processor, the time and the sizes of its chunks.
Descriptor write_gzip_file(Source& input, BorrowedFd file);

}  // namespace hutch::images
