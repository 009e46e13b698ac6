#pragma once

#include <string>

#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Returns the spec of a sandbox, without a user namespace. `directory` is the sandbox's own.
spec::Spec plan_container(const Record& record, const std::string& directory,
                          const protocol::Location& location);

/// Gives a spec a user namespace with the host's ids from `base` up. The layers and binds become
/// id-mapped, so that files have the same owners in the container as on disk.
void map_to_id_range(uid_t base, spec::Spec& spec);

/// Returns a spec with only the mounts whose files persist while the sandbox is stopped.
spec::Spec plan_stored_files(const Record& record, const std::string& directory,
                             const protocol::Location& location);

}  // namespace hutch::sandbox
