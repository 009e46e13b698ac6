#pragma once

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

/// Makes ready what a sandbox's own directory gives to its mounts. Leaves its disk limit lifted.
void prepare_files(const Directory& directory, const Record& record,
                   const protocol::Location& location);

}  // namespace hutch::sandbox
