#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/container/exec.hpp"

namespace hutch::sandbox {

/// Where shells run. All three outlive them.
struct ShellHost {
  EventLoop& loop;
  container::Reaper& reaper;
  container::Container& container;
};

/// A shell program that the supervisor has started for itself, with all that this starts.
class ShellProcess {
 public:
  /// Runs the first of `programs` that the sandbox has, with the arguments of `process`.
  ShellProcess(const ShellHost& host, spec::Process process, std::vector<std::string> programs,
               std::array<Fd, 3> stdio);

  /// Tries the next program, if the last was not found.
  void advance();
  /// Kills all its processes.
  void end();
  void set_frozen(bool frozen);

  [[nodiscard]] bool running() const { return has_started_ && !status_ && !is_ending_; }
  /// Whether none of its processes is left.
  [[nodiscard]] bool gone() const { return !exec_ || !exec_->process_tree(); }
  /// Why it could not start.
  [[nodiscard]] const std::optional<Error>& error() const { return error_; }
  /// How its first process ended.
  [[nodiscard]] const std::optional<ExitStatus>& status() const { return status_; }

  // These need a process that is running.

  [[nodiscard]] const std::string& program() const { return programs_.front(); }
  /// As the sandbox numbers it.
  [[nodiscard]] pid_t inner_pid() const { return inner_pid_; }
  /// Whether the first process has been sent SIGKILL. It may take a while to die of that.
  [[nodiscard]] bool is_doomed() const;
  [[nodiscard]] std::int64_t count_oom_kills() const;
  /// Returns false if it has no such process.
  bool signal_member(pid_t inner_pid, int number) const;

  /// A place in the order in which processes are born.
  struct Moment {
    std::uint64_t tick = 0;
    /// A tick lasts 10 ms, and within one the host's pids give the order.
    pid_t pid = 0;

    static Moment now();
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 that it compares for one.
    auto operator<=>(const Moment&) const = default;
  };
  /// Kills `worker`, and what it has started `since`, except for `spared`. These two are as the
  /// sandbox numbers them. Returns false if none was left.
  [[nodiscard]] bool kill_work(pid_t worker, Moment since, pid_t spared) const;

 private:
  void launch();

  ShellHost host_;
  spec::Process process_;
  std::vector<std::string> programs_;
  std::array<Fd, 3> stdio_;
  std::optional<container::Exec> exec_;
  std::optional<Error> error_;
  std::optional<ExitStatus> status_;
  /// The first process's directory in /proc.
  Fd directory_;
  pid_t inner_pid_ = 0;
  bool has_started_ = false;
  bool is_ending_ = false;
};

}  // namespace hutch::sandbox
