#pragma once

#include <functional>
#include <optional>

#include "runtime/container/exec.hpp"
#include "runtime/sandbox/state/job_protocol.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/supervisor/job_log.hpp"
#include "runtime/supervisor/streams.hpp"

namespace hutch::sandbox {

/// One job: a command, its streams and its log. It knows nothing of clients.
class SupervisedJob {
 public:
  struct Events {
    /// Called before any output is read. It must not destroy the job.
    std::function<void(SupervisedJob&)> started;
    /// Called for each piece of input or output.
    std::function<void()> active;
  };

  SupervisedJob(EventLoop& loop, container::Reaper& reaper, container::Container& container,
                const Record& record, const protocol::SpawnJob& request, std::uint64_t serial,
                Events events);
  SupervisedJob(const SupervisedJob&) = delete;
  SupervisedJob& operator=(const SupervisedJob&) = delete;

  [[nodiscard]] bool matches(const protocol::JobKey& key) const;
  [[nodiscard]] const protocol::JobKey& key() const { return status_.key; }
  [[nodiscard]] protocol::JobStatus status() const;
  [[nodiscard]] const JobLog& log() const { return log_; }

  /// Set if the command could not be started.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  [[nodiscard]] bool has_started() const { return status_.info.pid != 0; }
  [[nodiscard]] const std::optional<ExitStatus>& exit() const { return status_.info.exit; }
  /// Whether it is starting or running.
  [[nodiscard]] bool is_alive() const { return !failure_ && !exit(); }
  /// Whether it has been sent SIGKILL.
  [[nodiscard]] bool is_doomed() const { return is_doomed_; }
  [[nodiscard]] bool has_processes() const { return exec_ && exec_->process_tree(); }
  /// Whether it has nothing left to watch or deliver.
  [[nodiscard]] bool is_over() const { return !streams_; }
  [[nodiscard]] bool has_undelivered_output() const { return streams_ && !streams_->delivered(); }

  /// Throws unless the job is running.
  [[nodiscard]] Streams& streams();
  void resize(TerminalSize size) const;
  void signal(const protocol::Signal& request);
  void set_frozen(bool frozen);
  void discard_log() { log_.discard(); }

  [[nodiscard]] bool is_taken() const { return is_taken_; }
  /// Returns the answer for the client, and puts its ends of the streams in `ends`.
  protocol::TurnBegan begin_turn(std::vector<Fd>& ends);
  void end_turn(const protocol::TurnCleanup& cleanup);

  /// Closes the descriptors of a job that has ended, once nothing needs them.
  void release_if_over();
  /// Call it before the container is destroyed.
  void end();

  /// Its name finds it no more. It is kept while a client or a process still needs it.
  bool is_forgotten = false;

 private:
  protocol::JobStatus status_;
  Events events_;
  JobLog log_;
  std::optional<Streams> streams_;
  std::optional<container::Exec> exec_;
  std::optional<Error> failure_;
  bool is_doomed_ = false;
  bool is_taken_ = false;
  bool has_had_turn_ = false;
};

}  // namespace hutch::sandbox
