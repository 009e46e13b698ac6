#pragma once

#include "runtime/sandbox/client/handle.hpp"

// Settles whether a new sandbox's maker may still discard it, or another caller has found it.
// Whichever comes first wins, in any process.
namespace hutch::claims {

/// Returns false if the sandbox has gone, or its maker is discarding it.
[[nodiscard]] bool try_keep(const sandbox::Handle& sandbox);
/// Removes the sandbox at once, unless it is kept. Returns whether it has gone.
bool try_discard(const sandbox::Handle& sandbox);

}  // namespace hutch::claims
