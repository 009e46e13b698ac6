#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "hutch/export.hpp"
#include "hutch/pending.hpp"
#include "hutch/result.hpp"
#include "hutch/run.hpp"

namespace hutch {

/// Each is as in `RunOptions`.
struct ShellRunOptions {
  std::string input{};
  std::optional<std::chrono::milliseconds> timeout{};
  bool merge_output = false;
  std::size_t output_limit = RunOptions{}.output_limit;
};

/// A lasting shell, which keeps its directory, variables and functions from one command to the
/// next. Any process can find it by its name. Every method is thread-safe, and commands take turns.
class HUTCH_EXPORT Shell {
 public:
  [[nodiscard]] const std::string& name() const noexcept;

  /// A timeout ends the command, and keeps the shell.
  Result<RunResult> run(const std::string& command, const ShellRunOptions& options = {}) const;
  /// Dropping the result ends the command as a timeout does.
  Result<Pending<RunResult>> begin_run(const std::string& command,
                                       const ShellRunOptions& options = {}) const;
  /// Where the next command will start.
  Result<std::string> directory() const;
  /// Ends the shell, and all that it started.
  Result<void> remove() const;

 private:
  friend struct Core;
  struct Impl;
  explicit Shell(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
