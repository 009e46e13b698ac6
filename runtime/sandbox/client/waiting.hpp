#pragma once

#include <functional>

#include "hutch/service.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

// The calls that may have to wait for a sandbox to start or to change. None of them polls.
namespace hutch::sandbox {

/// See `Sandbox::wait_until`.
ExitStatus wait_until(const Handle& sandbox, WaitCondition condition, Timeout timeout,
                      const std::function<void()>& on_waiting);

/// See `Sandbox::attach_streams`.
RemoteCommand attach(const Handle& sandbox, const protocol::StreamOptions& streams,
                     const std::function<void()>& on_waiting);

}  // namespace hutch::sandbox
