#pragma once

#include "base/channel.hpp"
#include "runtime/copy/file_calls.hpp"

namespace hutch::copy {

/// Sends `Changes` until the client hangs up, or the watched directory has gone. It changes the
/// working directory, so it needs a process of its own.
void watch(const Side& side, const Watch& request, const Channel& client);

}  // namespace hutch::copy
