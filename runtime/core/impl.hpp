#pragma once

#include <mutex>
#include <optional>

#include "hutch/process.hpp"
#include "hutch/sandbox.hpp"
#include "runtime/core/known_sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch {

struct Sandbox::Impl {
  static Sandbox wrap(const sandbox::Handle& handle, std::shared_ptr<KnownSessions> known);

  sandbox::Handle handle;
  /// The factory's, which learns of forks.
  std::shared_ptr<KnownSessions> known;
};

struct ProcessStreams {
  Fd in;
  Fd out;
  Fd err;
};

struct Process::Impl {
  Impl(sandbox::RemoteCommand started, bool terminal)
      : streams(std::make_shared<ProcessStreams>(
            ProcessStreams{std::move(started.in), std::move(started.out), std::move(started.err)})),
        command(std::move(started)),
        has_terminal(terminal) {}

  /// They stay open as long as the result lives, even if another thread releases them.
  std::shared_ptr<const ProcessStreams> share_streams();

  std::mutex streams_mutex;
  std::shared_ptr<const ProcessStreams> streams;
  const sandbox::RemoteCommand command;
  const bool has_terminal;
  /// Keeps one thread's write in one piece.
  std::mutex writing;
};

}  // namespace hutch
