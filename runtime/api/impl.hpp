#pragma once

#include <mutex>
#include <optional>

#include "hutch/process.hpp"
#include "hutch/sandbox.hpp"
#include "runtime/sandbox/handle.hpp"
#include "runtime/sandbox/remote_command.hpp"

namespace hutch {

struct Sandbox::Impl {
  sandbox::Handle handle;
  std::optional<int> host_port;
};

/// Its descriptors stay open as long as it lives, so threads can use them without a lock.
struct Process::Impl {
  Impl(sandbox::RemoteCommand started, bool terminal)
      : command(std::move(started)), has_terminal(terminal) {}

  /// Nothing if the command is still running after `timeout`.
  std::optional<ExitStatus> wait(Timeout timeout);

  const sandbox::RemoteCommand command;
  const bool has_terminal;
  /// Keeps one thread's write in one piece.
  std::mutex writing;
  std::mutex status_mutex;
  std::optional<ExitStatus> status;
};

}  // namespace hutch
