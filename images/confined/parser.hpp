#pragma once

#include <functional>

#include "images/confined/launcher.hpp"
#include "images/confined/tasks.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Has a confined process parse all of `tar`. `use` gets its output, for an `EntryReceiver`, and
/// must read that to the end.
void parse_confined(const Launcher& launcher, Source& tar, const ParseTask& task,
                    const std::function<void(Source&)>& use);

}  // namespace hutch::images
