#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/subprocess.hpp"

namespace hutch::test {

/// A system call that changes something outside its process, and that has not been made yet.
struct Step {
  std::string call;
  /// That of the caller's last step, if it has taken one.
  std::string previous_call;
  /// Whether it may change a file.
  bool writes;
  /// As in "hutch-supervisor". A process that has only forked keeps its parent's.
  std::string program;
  pid_t caller;
  /// The `hutch` command's process.
  pid_t client;
  /// All that are being followed, these two included.
  std::vector<pid_t> processes;
};

/// Runs on another thread while the caller is held. Returns whether it wants further steps.
using StepHandler = std::function<bool(const Step&)>;

/// As `run`, for a `hutch` command. Follows it with ptrace, and with it a `supervisor` that is
/// already running and all programs of Hutch's that they start, up to a sandbox's init.
/// Returns when the command and its helpers have ended.
Outcome run_stepwise(const Words& argv, std::optional<pid_t> supervisor,
                     const StepHandler& handler);

}  // namespace hutch::test
