#pragma once

#include <chrono>
#include <cstdint>

#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// Waits until something inside the sandbox listens on a TCP port.
void wait_for_port(const Handle& sandbox, std::uint16_t port, std::chrono::milliseconds timeout);

}  // namespace hutch::sandbox
