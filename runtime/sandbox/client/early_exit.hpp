#pragma once

#include <string>

#include "runtime/sandbox/state/directory.hpp"

namespace hutch::sandbox {

/// The default command is meant to keep a sandbox open, but an image's Entrypoint receives it and
/// may end instead. If that has happened, this describes the command, its status and its last
/// output. Otherwise it returns an empty string.
std::string explain_early_exit(const Directory& directory, const Record& record,
                               const State& state);

}  // namespace hutch::sandbox
