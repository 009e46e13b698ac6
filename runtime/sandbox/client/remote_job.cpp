#include "runtime/sandbox/client/remote_job.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/client/remote_command.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {
namespace {

void check_spawn(const protocol::SpawnJob& request) {
  constexpr std::size_t largest_log = 16 << 20;
  check_exec({.process = request.process, .timeout = request.timeout});
  if (!request.key.name.empty()) {
    workspace::check_name(request.key.name);
  }
  if (request.log_limit > largest_log) {
    fail(ErrorCode::invalid_argument, "a job's log can hold at most {}", format_size(largest_log));
  }
}

Message ask_about_job(const Handle& sandbox, const auto& request) {
  return receive_job_answer(sandbox, send_job_request(sandbox, request));
}

std::vector<protocol::JobStatus> find_jobs(const Handle& sandbox, const protocol::JobKey& key) {
  const auto answer = sandbox.try_ask(protocol::ListJobs{key});
  if (!answer) {
    (void)sandbox.directory();  // Throws if the sandbox is gone.
    return {};
  }
  return answer->message.as<protocol::JobList>().jobs;
}

Channel ask_for_turn(const Handle& sandbox, const protocol::TakeTurn& request) {
  workspace::check_name(request.key.name);
  if (request.start) {
    check_spawn(*request.start);
  }
  update_memory_history(sandbox.store(), sandbox.record(), MemoryWrites::begin);
  return send_job_request(sandbox, request);
}

}  // namespace

Message receive_job_answer(const Handle& sandbox, const Channel& supervisor) {
  wait_interruptibly(supervisor.fd());
  std::optional<Message> answer = supervisor.try_receive();
  if (!answer) {
    sandbox.fail_not_running();
  }
  return std::move(*answer);
}

protocol::JobStatus spawn_job(const Handle& sandbox, const protocol::SpawnJob& request) {
  check_spawn(request);
  update_memory_history(sandbox.store(), sandbox.record(), MemoryWrites::begin);
  // As for an exec, an interrupt waits: the caller must learn the name of what it has started.
  return sandbox.ask(request).message.as<protocol::JobStatus>();
}

std::optional<protocol::JobStatus> try_find_job(const Handle& sandbox,
                                                const protocol::JobKey& key) {
  workspace::check_name(key.name);
  std::vector<protocol::JobStatus> found = find_jobs(sandbox, key);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<protocol::JobStatus> list_jobs(const Handle& sandbox, protocol::JobKind kind) {
  return find_jobs(sandbox, {kind});
}

void signal_job(const Handle& sandbox, const protocol::JobKey& key,
                const protocol::Signal& signal) {
  check_signal(signal.number);
  ask_about_job(sandbox, protocol::SignalJob{key, signal});
}

void remove_job(const Handle& sandbox, const protocol::JobKey& key) {
  ask_about_job(sandbox, protocol::RemoveJob{key});
}

JobOutput read_job_log(const Handle& sandbox, const protocol::JobKey& key, std::uint64_t offset) {
  const Message answer = ask_about_job(sandbox, protocol::ReadJobLog{key, offset});
  return answer.as<protocol::JobLogPiece>().output;
}

Turn::Turn(Handle sandbox, const protocol::TakeTurn& request)
    : sandbox_(std::move(sandbox)), channel_(ask_for_turn(sandbox_, request)) {}

bool Turn::try_begin() {
  if (!has_begun_ && wait_for(fd(), POLLIN, std::chrono::milliseconds(0))) {
    Message answer = receive_job_answer(sandbox_, channel_);
    is_first = answer.as<protocol::TurnBegan>().is_first;
    in = answer.take_fd();
    out = answer.take_fd();
    err = answer.take_fd();
    has_begun_ = true;
  }
  return has_begun_;
}

std::optional<ExitStatus> Turn::try_exit() const {
  if (!wait_for(fd(), POLLIN, std::chrono::milliseconds(0))) {
    return std::nullopt;
  }
  return channel_.peek().as<protocol::Exited>().status;
}

}  // namespace hutch::sandbox
