#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io.hpp"
#include "hutch/jobs.hpp"
#include "runtime/sandbox/state/protocol.hpp"

// The messages about jobs: named commands that the supervisor owns until the sandbox stops.
namespace hutch::sandbox::protocol {

/// Each kind has names of its own.
enum class JobKind { job, kernel };

constexpr const char* name_of(JobKind kind) {
  return kind == JobKind::job ? "job" : "kernel";
}

struct JobKey {
  JobKind kind = JobKind::job;
  std::string name;
  /// Unless it is 0, only the job with this `JobStatus::serial` will do.
  std::uint64_t serial = 0;
};

struct JobStatus {
  static constexpr std::string_view name = "job-status";
  JobKey key;
  /// When it started, in nanoseconds since 1970. No two jobs of a sandbox have the same.
  std::uint64_t serial = 0;
  JobInfo info;
  std::string note;
};

/// Answered by `JobStatus` once the command has started. It replaces an ended job of its name.
struct SpawnJob {
  static constexpr std::string_view name = "spawn-job";
  /// If the name is empty, the supervisor chooses one.
  JobKey key;
  /// As in `Exec`.
  spec::Process process;
  Timeout timeout;
  std::size_t log_limit = 0;
  /// Gives stderr a pipe of its own. The log has both streams either way.
  bool splits_errors = false;
  /// The supervisor keeps it for clients, unread.
  std::string note;
};

/// Answered by `JobList`. An empty name asks for every job of the kind.
struct ListJobs {
  static constexpr std::string_view name = "list-jobs";
  JobKey key;
};

struct JobList {
  static constexpr std::string_view name = "job-list";
  std::vector<JobStatus> jobs;
};

/// Answered by `JobLogPiece`.
struct ReadJobLog {
  static constexpr std::string_view name = "read-job-log";
  JobKey key;
  std::uint64_t offset = 0;
  /// The answer waits for output or for the job's end. Until the last piece, the client asks for
  /// the next with `Done`, so a slow one holds up neither the job nor the supervisor.
  bool follows = false;
};

struct JobLogPiece {
  static constexpr std::string_view name = "job-log-piece";
  JobOutput output;
  bool is_last = false;
};

/// Answered by `Exited`, or by an error once `timeout` has passed.
struct WaitForJob {
  static constexpr std::string_view name = "wait-for-job";
  JobKey key;
  Timeout timeout;
};

/// Answered as `Exec` is.
struct AttachJob {
  static constexpr std::string_view name = "attach-job";
  JobKey key;
  StreamOptions streams;
};

/// Answered by `Done`. Does nothing if the input is closed, or the job has ended.
struct CloseJobInput {
  static constexpr std::string_view name = "close-job-input";
  JobKey key;
};

/// Answered by `Done`. If SIGKILL goes to all of its processes, that waits until they have gone.
struct SignalJob {
  static constexpr std::string_view name = "signal-job";
  JobKey key;
  Signal signal;
};

/// Kills all of its processes, and forgets it. Answered by `Done` when they have gone.
struct RemoveJob {
  static constexpr std::string_view name = "remove-job";
  JobKey key;
};

/// What the supervisor does if a turn's client hangs up without `Done`.
struct TurnCleanup {
  /// Written to the job's input, if its pipe has room for all of it.
  std::string input;
};

/// Waits until no other client has the job's streams. Answered by `TurnBegan`, and by `Exited` if
/// the job ends. The client may send `Signal`, and ends its turn with `Done`.
struct TakeTurn {
  static constexpr std::string_view name = "take-turn";
  JobKey key;
  /// Used if no such job is running when the turn comes.
  std::optional<SpawnJob> start;
  TurnCleanup cleanup;
};

/// Carries sockets for stdin, stdout and stderr.
struct TurnBegan {
  static constexpr std::string_view name = "turn-began";
  /// Nobody has had a turn with this process before.
  bool is_first = false;
};

}  // namespace hutch::sandbox::protocol
