#pragma once

#include <chrono>

#include "runtime/desktop/viewer/protocol.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::desktop::viewer {

/// Finds the sandbox's viewer, or starts one that ends with the sandbox. `timeout` is for a VNC
/// server that is still starting.
Addresses find_or_start(const sandbox::Handle& sandbox, std::chrono::milliseconds timeout);

}  // namespace hutch::desktop::viewer
