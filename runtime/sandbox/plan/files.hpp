#pragma once

#include <array>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

/// Files in the sandbox's directory that are mounted in its /etc, and so stay out of its layer.
inline constexpr std::array name_files = {"hostname", "hosts", "resolv.conf"};

/// Writes those files and creates the writable layer. The disk limit is off afterwards, and the
/// caller must impose it again.
void prepare_files(const Directory& directory, const Record& record,
                   const protocol::Location& location);

}  // namespace hutch::sandbox
