#pragma once

#include "images/confined/launcher.hpp"
#include "images/layer/split.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Like `unpack_layer`, with one confined process to parse all of `tar`, another to write the top
/// of `stack`, and a third to fill the empty file `split`. All are dead when this returns or
/// throws. `on_parse` sees the very bytes that the parser is given, before it does.
void unpack_confined(const Launcher& launcher, Source& tar, ObservedSource::Observer on_parse,
                     bool needs_end_marker, const LayerStack& stack, BorrowedFd split,
                     const ReplacedFiles& replaced, Warnings& warnings);

}  // namespace hutch::images
