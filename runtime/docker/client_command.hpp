#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/docker/listener.hpp"

namespace hutch::docker {

/// Serves `socket` until `stop` is readable, and returns an exit status.
using ServeFunction = std::function<int(SocketFile& socket, BorrowedFd stop)>;

/// Runs `command` with the variables that lead Docker's clients to a private socket, and calls
/// `serve` in another process. Returns the command's status once both have ended. Call it before
/// any thread exists.
///
/// The server has a session of its own, and stops only when this process closes a pipe. So it can
/// still clean up after the command, this process or their whole group has been killed.
int run_with_private_socket(const std::vector<std::string>& command, const ServeFunction& serve);

}  // namespace hutch::docker
