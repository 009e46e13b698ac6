#pragma once

#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/pending.hpp"
#include "hutch/process.hpp"
#include "hutch/result.hpp"

namespace hutch {

struct JobOptions {
  /// Unique among the sandbox's running jobs. If it is empty, one is chosen.
  std::string name{};
  /// These five are as in `ExecOptions`.
  std::map<std::string, std::string> env{};
  std::string cwd{};
  std::string user{};
  std::optional<TerminalSize> tty{};
  std::optional<std::chrono::milliseconds> timeout{};
  /// How many of its last bytes of output are kept: at most 16 MiB.
  std::size_t log_limit = 1 << 20;
  /// As in `RunOptions`.
  bool shell = false;
};

struct JobInfo {
  std::string name;
  std::vector<std::string> argv;
  bool has_terminal = false;
  /// As `Process::pid`.
  int pid = 0;
  /// Set once it has ended.
  std::optional<ExitStatus> exit;
  std::chrono::system_clock::time_point started;
  /// The offsets of the output that is still kept, counted from the job's first byte.
  std::uint64_t log_start = 0;
  std::uint64_t log_end = 0;
};

struct JobOutput {
  /// Bytes of stdout and stderr, in the order written.
  std::string data;
  /// Where `data` begins. It is past the offset asked for if that output is no longer kept.
  std::uint64_t offset = 0;
};

/// A command in the background, which the sandbox's supervisor owns. Any process can find it by its
/// name. Every method is thread-safe, and dropping the handle leaves the job running. Calls fail
/// with `not_found` once the job is forgotten, even if another has taken its name.
class HUTCH_EXPORT Job {
 public:
  [[nodiscard]] const std::string& name() const noexcept;
  Result<JobInfo> info() const;

  /// What it has written so far, from `offset` on.
  Result<JobOutput> logs(std::uint64_t offset = 0) const;
  /// Gives that and all later output in pieces. One without data means the end.
  Result<Pending<JobOutput>> follow_logs(std::uint64_t offset = 0) const;
  /// Blocks until the job's input has taken all of `data`. That input stays open until it is
  /// closed.
  Result<void> write(std::string_view data) const;
  Result<void> close_input() const;
  /// Joins its streams, from its next output on. Its stderr arrives as stdout. Dropping the result
  /// leaves the job running, and its input open if `keeps_input_open` is set.
  Result<Process> attach(const AttachOptions& options = {}) const;

  /// Fails with `timed_out`, and leaves the job running, if it has not ended by then.
  Result<ExitStatus> wait(std::optional<std::chrono::milliseconds> timeout = {}) const;
  Result<Pending<ExitStatus>> begin_wait(
      std::optional<std::chrono::milliseconds> timeout = {}) const;
  /// As `Process::kill`. With SIGKILL, it returns when the processes have gone.
  Result<void> kill(int signal = SIGKILL) const;
  /// Kills it, and forgets its name and its log.
  Result<void> remove() const;

 private:
  friend class Sandbox;
  struct Impl;
  explicit Job(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch
