#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

struct PreparedStatus {
  /// The `State::started_at` of the run in which it was started.
  std::int64_t run = 0;
  pid_t pid = 0;
  std::optional<ExitStatus> exit;

  /// A supervisor that was killed has recorded no exit, so this asks the sandbox's state too.
  [[nodiscard]] bool is_running(const State& state) const {
    return !exit && has_processes(state.status) && state.started_at == run;
  }
};

/// The commands of `Sandbox::prepare_exec`. Each has a file with its request, which a client writes
/// once, and from its start one with its status, which only the supervisor writes.
class PreparedCommands {
 public:
  /// `sandbox` must outlive this.
  explicit PreparedCommands(const Directory& sandbox) : sandbox_(sandbox) {}

  /// Returns the new id. It also forgets old commands, unless they run in `state`.
  [[nodiscard]] std::string add(const std::string& container_id, const protocol::Exec& request,
                                const State& state) const;
  [[nodiscard]] protocol::Exec read_request(const std::string& id) const;

  [[nodiscard]] std::optional<PreparedStatus> try_read_status(const std::string& id) const;
  void write_status(const std::string& id, const PreparedStatus& status) const;

 private:
  void forget_old_commands(BorrowedFd directory, const State& state) const;

  const Directory& sandbox_;
};

}  // namespace hutch::sandbox
