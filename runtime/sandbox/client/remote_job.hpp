#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/job_protocol.hpp"

// A client's calls for the jobs of a sandbox. The messages of job_protocol.hpp say what each does.
namespace hutch::sandbox {

protocol::JobStatus spawn_job(const Handle& sandbox, const protocol::SpawnJob& request);
/// These two include the jobs that have ended. A sandbox that is not running has none.
std::optional<protocol::JobStatus> try_find_job(const Handle& sandbox, const protocol::JobKey& key);
std::vector<protocol::JobStatus> list_jobs(const Handle& sandbox, protocol::JobKind kind);
void signal_job(const Handle& sandbox, const protocol::JobKey& key, const protocol::Signal& signal);
void remove_job(const Handle& sandbox, const protocol::JobKey& key);
JobOutput read_job_log(const Handle& sandbox, const protocol::JobKey& key,
                       std::uint64_t offset = 0);

/// Sends a request, and returns without waiting for its answer.
Channel send_job_request(const Handle& sandbox, const auto& request) {
  std::optional<Channel> channel = sandbox.try_connect();
  if (!channel || !unless_disconnected([&] { channel->send(request); })) {
    sandbox.fail_not_running();
  }
  return std::move(*channel);
}
/// Waits for the next answer, and can be interrupted.
Message receive_job_answer(const Handle& sandbox, const Channel& supervisor);

/// The sole use of a job's streams. Clients get their turns in the order that they asked.
///
/// A turn sees the output from its beginning on. Input that the job's pipe has not taken by its end
/// is dropped, so the next turn may follow half a request. If it is destroyed without `finish`, or
/// its process dies, the cleanup runs.
class Turn {
 public:
  /// Asks for the turn, and does not wait for it.
  Turn(Handle sandbox, const protocol::TakeTurn& request);

  /// Becomes readable when the turn has come, and after that when the job has ended.
  [[nodiscard]] BorrowedFd fd() const { return channel_.fd(); }
  /// Returns whether the turn has come, without blocking.
  bool try_begin();

  // The rest is for a turn that has begun.

  /// Stream sockets. Closing `in` leaves the job's input open.
  Fd in;
  Fd out;
  Fd err;
  /// Nobody has had a turn with this process before.
  bool is_first = false;

  [[nodiscard]] std::optional<ExitStatus> try_exit() const;
  void signal(const protocol::Signal& signal) const { tell(signal); }
  void finish() const { tell(protocol::Done{}); }

 private:
  void tell(const auto& message) const {
    unless_disconnected([&] { channel_.send(message); });
  }

  Handle sandbox_;
  Channel channel_;
  bool has_begun_ = false;
};

}  // namespace hutch::sandbox
