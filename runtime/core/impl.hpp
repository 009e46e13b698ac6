#pragma once

#include <mutex>
#include <optional>

#include "hutch/process.hpp"
#include "hutch/sandbox.hpp"
#include "hutch/sandbox_store.hpp"
#include "runtime/core/known_sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch {

struct SandboxStore::Impl {
  sandbox::Store store;
};

struct Sandbox::Impl {
  Impl(sandbox::Handle sandbox, std::shared_ptr<KnownSessions> sessions)
      : handle(std::move(sandbox)), known(std::move(sessions)) {}

  /// A sandbox with `auto_remove` may be gone before anyone waits for it. Its exit status is then
  /// only in the connection through which it was started, so that is kept.
  void remember(sandbox::RemoteCommand started) const;
  [[nodiscard]] std::shared_ptr<const sandbox::RemoteCommand> remembered() const;

  sandbox::Handle handle;
  /// The factory's, if it came from one, so that the factory lists its forks too.
  std::shared_ptr<KnownSessions> known;
  bool is_new = false;
  mutable std::mutex mutex;
  mutable std::shared_ptr<const sandbox::RemoteCommand> last_run;
};

inline SandboxConfig::Labels labels_over_image(const sandbox::Record& record) {
  SandboxConfig::Labels labels = record.settings.labels;
  labels.insert(record.image_config.labels.begin(), record.image_config.labels.end());
  return labels;
}

std::vector<PublishedPort> published_ports(const sandbox::State& state);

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

/// Converts between the public handles and the objects inside them.
struct Core {
  static Sandbox wrap(sandbox::Handle handle, std::shared_ptr<KnownSessions> known = {}) {
    return Sandbox(std::make_shared<Sandbox::Impl>(std::move(handle), std::move(known)));
  }
  static Sandbox wrap_new(sandbox::Handle handle, std::shared_ptr<KnownSessions> known) {
    auto impl = std::make_shared<Sandbox::Impl>(std::move(handle), std::move(known));
    impl->is_new = true;
    return Sandbox(std::move(impl));
  }
  static Process wrap(sandbox::RemoteCommand command, bool has_terminal) {
    return Process(std::make_shared<Process::Impl>(std::move(command), has_terminal));
  }
  static SandboxInfo info_of(const sandbox::Store& store, const sandbox::Observation& seen);
  static const sandbox::Handle& handle_of(const Sandbox& sandbox) { return sandbox.impl_->handle; }
};

}  // namespace hutch
