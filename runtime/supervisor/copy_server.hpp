#pragma once

#include "base/channel.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

/// Mounts a stopped sandbox's files, and serves copies until no client is left. The kernel forbids
/// no second mount of a writable layer, but the two would disagree, so all copies share this one.
/// Returns when the mount is gone.
void serve_stopped_sandbox(const protocol::Location& location, const Channel& starter);

}  // namespace hutch::sandbox
