#pragma once

#include <string>

#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// The container that a sandbox is, but for its user namespace. `directory` is the sandbox's own.
spec::Spec plan_container(const Record& record, const std::string& directory,
                          const protocol::Location& location);

/// Only the files that last while it is stopped, with the ids that they have on disk.
spec::Spec plan_stored_files(const Record& record, const std::string& directory,
                             const protocol::Location& location);

}  // namespace hutch::sandbox
