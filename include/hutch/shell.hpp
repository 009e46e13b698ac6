#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hutch/export.hpp"
#include "hutch/pending.hpp"
#include "hutch/result.hpp"
#include "hutch/run.hpp"

namespace hutch {

/// How a shell starts. Unless all are empty, finding one that started otherwise is a `conflict`.
struct ShellOptions {
  /// These three are as in `ExecOptions`.
  std::map<std::string, std::string> env{};
  std::string cwd{};
  std::string user{};
  /// A POSIX shell. Empty means bash, or sh if there is no bash.
  std::string program{};
};

/// Each is as in `RunOptions`. The timeout includes the wait for other callers' commands.
struct ShellRunOptions {
  std::string input{};
  std::optional<std::chrono::milliseconds> timeout{};
  bool merge_output = false;
  std::size_t output_limit = RunOptions::default_output_limit;
};

/// A lasting shell, which keeps its directory, variables and functions from one command to the
/// next. Any process can find it by its name. Every method is thread-safe, and commands take turns.
/// If the shell has gone, as after a restart of the sandbox, the next command starts a new one.
class HUTCH_EXPORT Shell {
 public:
  [[nodiscard]] const std::string& name() const noexcept;
  /// Those that it was started with, by whichever process.
  [[nodiscard]] ShellOptions options() const;

  /// A timeout kills all that the command started, and leaves the shell as it was before it.
  Result<RunResult> run(const std::string& command, const ShellRunOptions& options = {}) const;
  /// Dropping the result ends the command as a timeout does.
  Result<Pending<RunResult>> begin_run(const std::string& command,
                                       const ShellRunOptions& options = {}) const;
  /// Returns at once, for a caller who wants the output as it comes. `options` may set only the
  /// streams and the timeout. Dropping the result ends the command as a timeout does, and so do
  /// SIGHUP, SIGINT, SIGQUIT, SIGTERM and SIGKILL. Other signals have no effect.
  Result<Process> exec(const std::string& command, const ExecOptions& options = {}) const;
  /// Where the last command left it. This does not wait for one that is running.
  Result<std::string> directory() const;
  /// Ends the shell, and all that it started.
  Result<void> remove() const;

 private:
  friend class Sandbox;
  struct Impl;
  explicit Shell(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
