#include "hutch/jobs.hpp"

#include <sys/socket.h>

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/script.hpp"
#include "runtime/sandbox/client/remote_job.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch {

struct Job::Impl {
  static Job wrap(const sandbox::Handle& handle, const sandbox::protocol::JobStatus& status) {
    return Job(std::make_shared<Impl>(
        Impl{handle, {status.key.kind, status.key.name, status.serial}, status.info}));
  }

  [[nodiscard]] sandbox::RemoteCommand attach(
      const sandbox::protocol::StreamOptions& streams) const {
    if (streams.in) {
      update_memory_history(handle.store(), handle.record(), sandbox::MemoryWrites::begin);
    }
    sandbox::Handle::Answer answer = handle.ask(sandbox::protocol::AttachJob{key, streams});
    sandbox::RemoteCommand command(std::move(answer.channel), std::move(answer.message), streams);
    command.pid = at_start.pid;
    return command;
  }

  sandbox::Handle handle;
  sandbox::protocol::JobKey key;
  /// Use only what never changes.
  JobInfo at_start;
};

namespace {

/// The answers to one request about a job.
template <class T>
class JobAnswers : public Pending<T>::Source {
 public:
  JobAnswers(sandbox::Handle handle, const auto& request)
      : handle_(std::move(handle)), supervisor_(send_job_request(handle_, request)) {}

  [[nodiscard]] int descriptor() const noexcept final { return supervisor_.fd().get(); }

 protected:
  [[nodiscard]] const Channel& supervisor() const { return supervisor_; }
  [[nodiscard]] std::optional<Message> try_receive() const {
    if (!wait_for(supervisor_.fd(), POLLIN, std::chrono::milliseconds(0))) {
      return std::nullopt;
    }
    return receive_job_answer(handle_, supervisor_);
  }

 private:
  sandbox::Handle handle_;
  Channel supervisor_;
};

class JobExit final : public JobAnswers<ExitStatus> {
 public:
  using JobAnswers::JobAnswers;

  Result<std::optional<ExitStatus>> poll() override {
    return guarded([this] {
      if (const auto answer = status_ ? std::nullopt : try_receive()) {
        status_ = answer->as<sandbox::protocol::Exited>().status;
      }
      return status_;
    });
  }

 private:
  std::optional<ExitStatus> status_;
};

class JobLogFollower final : public JobAnswers<JobOutput> {
 public:
  using JobAnswers::JobAnswers;

  Result<std::optional<JobOutput>> poll() override {
    return guarded([this]() -> std::optional<JobOutput> {
      if (end_) {
        return JobOutput{.offset = *end_};
      }
      const std::optional<Message> answer = try_receive();
      if (!answer) {
        return std::nullopt;
      }
      auto piece = answer->as<sandbox::protocol::JobLogPiece>();
      if (piece.is_last) {
        end_ = piece.output.offset + piece.output.data.size();
      } else {
        sandbox::unless_disconnected([&] { supervisor().send(sandbox::protocol::Done{}); });
      }
      return std::move(piece.output);
    });
  }

 private:
  std::optional<std::uint64_t> end_;
};

/// Returns once the supervisor has passed all of it on, so that a later write cannot overtake it.
void write_to_job(sandbox::RemoteCommand job, std::string_view data) {
  const Fd input = duplicate(job.in);
  const Process process = Core::wrap(std::move(job), false);
  unwrap(process.write(data));
  ::shutdown(input.get(), SHUT_WR);
  pollfd hang_up{input.get(), 0};
  wait_interruptibly({&hang_up, 1});
  // It reports ECONNRESET if the supervisor closed its end with some of the data unread.
  char unused = 0;
  check(::recv(input.get(), &unused, 1, MSG_DONTWAIT), "write to the job, whose input has closed");
}

}  // namespace

Result<Job> Sandbox::spawn(const std::vector<std::string>& argv, const JobOptions& options) const {
  return guarded([&] {
    const auto start = [&](spec::Process process) {
      return sandbox::spawn_job(impl_->handle, {.key = {.name = options.name},
                                                .process = std::move(process),
                                                .timeout = options.timeout,
                                                .log_limit = options.log_limit});
    };
    if (options.log_limit == 0) {
      fail(ErrorCode::invalid_argument, "a job's log must hold at least 1 byte");
    }
    const spec::Process process{.args = argv,
                                .env = sandbox::to_checked_entries(options.env),
                                .cwd = options.cwd,
                                .user = options.user,
                                .terminal = options.tty};
    return Job::Impl::wrap(impl_->handle,
                           options.shell ? start_script(process, start) : start(process));
  });
}

Result<Job> Sandbox::job(const std::string& name) const {
  return guarded([&] {
    const auto status = sandbox::try_find_job(impl_->handle, {.name = name});
    if (!status) {
      fail(ErrorCode::not_found, "the sandbox {} has no job {}", quote(session_id()), quote(name));
    }
    return Job::Impl::wrap(impl_->handle, *status);
  });
}

Result<std::vector<Job>> Sandbox::jobs() const {
  return guarded([&] {
    std::vector<Job> jobs;
    for (const auto& status : sandbox::list_jobs(impl_->handle, sandbox::protocol::JobKind::job)) {
      jobs.push_back(Job::Impl::wrap(impl_->handle, status));
    }
    return jobs;
  });
}

const std::string& Job::name() const noexcept {
  return impl_->key.name;
}

Result<JobInfo> Job::info() const {
  return guarded([&] {
    auto status = sandbox::try_find_job(impl_->handle, impl_->key);
    if (!status) {
      fail(ErrorCode::not_found, "the sandbox {} has no job {} any more",
           quote(impl_->handle.record().name), quote(name()));
    }
    status->info.started = from_nanoseconds(static_cast<std::int64_t>(status->serial));
    return std::move(status->info);
  });
}

Result<JobOutput> Job::logs(std::uint64_t offset) const {
  return guarded([&] { return sandbox::read_job_log(impl_->handle, impl_->key, offset); });
}

Result<Pending<JobOutput>> Job::follow_logs(std::uint64_t offset) const {
  return guarded([&] {
    return Pending<JobOutput>(std::make_unique<JobLogFollower>(
        impl_->handle, sandbox::protocol::ReadJobLog{impl_->key, offset, true}));
  });
}

Result<void> Job::write(std::string_view data) const {
  return guarded(
      [&] { write_to_job(impl_->attach({.in = true, .keeps_input_open = true}), data); });
}

Result<void> Job::close_input() const {
  return guarded([&] { (void)impl_->handle.ask(sandbox::protocol::CloseJobInput{impl_->key}); });
}

Result<Process> Job::attach(const AttachOptions& options) const {
  return guarded([&] {
    return Core::wrap(impl_->attach(sandbox::stream_options(options)),
                      impl_->at_start.has_terminal);
  });
}

Result<ExitStatus> Job::wait(std::optional<std::chrono::milliseconds> timeout) const {
  return guarded([&] { return unwrap(unwrap(begin_wait(timeout)).wait()); });
}

Result<Pending<ExitStatus>> Job::begin_wait(
    std::optional<std::chrono::milliseconds> timeout) const {
  return guarded([&] {
    return Pending<ExitStatus>(std::make_unique<JobExit>(
        impl_->handle, sandbox::protocol::WaitForJob{impl_->key, timeout}));
  });
}

Result<void> Job::kill(int signal) const {
  return guarded([&] {
    const bool to_all = signal == SIGKILL || signal == SIGTERM;
    sandbox::signal_job(impl_->handle, impl_->key, {signal, to_all, to_all});
  });
}

Result<void> Job::remove() const {
  return guarded([&] { sandbox::remove_job(impl_->handle, impl_->key); });
}

}  // namespace hutch
