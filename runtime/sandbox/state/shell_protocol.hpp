#pragma once

#include "runtime/sandbox/state/protocol.hpp"

// The messages about lasting shells.
namespace hutch::sandbox::protocol {

/// Finds a shell or starts it. Answered by `ShellState`.
struct OpenShell {
  static constexpr std::string_view name = "open-shell";
  std::string shell;
  /// As in `Exec`. Its arguments are the shell's program, or none for the default.
  spec::Process process;
};

struct ShellState {
  static constexpr std::string_view name = "shell-state";
  /// The request that started it.
  OpenShell origin;
  std::string directory;
};

/// Answered by `Started` at once, and later by `Exited`. In between, the client may send `Signal`
/// and `Detach`. Closing the connection ends the command as a timeout does.
struct RunInShell {
  static constexpr std::string_view name = "run-in-shell";
  OpenShell shell;
  std::string command;
  StreamOptions streams;
  std::optional<std::chrono::milliseconds> timeout;
};

/// Answered by `ShellList`.
struct ListShells {
  static constexpr std::string_view name = "list-shells";
};

struct ShellList {
  static constexpr std::string_view name = "shell-list";
  std::vector<ShellState> shells;
};

/// Answered by `Done`, once all its processes have ended.
struct RemoveShell {
  static constexpr std::string_view name = "remove-shell";
  std::string shell;
};

}  // namespace hutch::sandbox::protocol
