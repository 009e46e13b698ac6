#include "runtime/supervisor/supervised_job.hpp"

#include <csignal>

#include "base/error.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/supervisor/connection.hpp"

namespace hutch::sandbox {

SupervisedJob::SupervisedJob(EventLoop& loop, container::Reaper& reaper,
                             container::Container& container, const Record& record,
                             const protocol::SpawnJob& request, std::uint64_t serial, Events events)
    : status_{.key = {request.key.kind, request.key.name},
              .serial = serial,
              .info = {.name = request.key.name,
                       .argv = request.process.args,
                       .has_terminal = request.process.terminal.has_value()},
              .note = request.note},
      events_(std::move(events)),
      log_(request.log_limit) {
  const auto keep_output = [this](Stream /*stream*/, std::string_view data) {
    log_.append(data);
    events_.active();
  };
  const Streams& streams = streams_.emplace(
      loop,
      Streams::Options{.wanted = {.err = request.splits_errors ? Output::pipe : Output::merge},
                       .terminal = status_.info.has_terminal,
                       .open_stdin = true,
                       .on_output = keep_output,
                       .on_input = events_.active});
  const auto fail_to_start = [this](const Error& error) {
    failure_ = error;
    streams_.reset();
  };
  const auto start = [this](Fd terminal) {
    streams_->connect(std::move(terminal));
    status_.info.pid = exec_->pid();
    events_.started(*this);
  };
  const auto finish = [this](const ExitStatus& status) {
    streams_->finish();
    status_.info.exit = status;
  };
  exec_.emplace(loop, reaper, container, exec_process(record, request.process), streams.stdio(),
                request.timeout, container::Exec::Events{fail_to_start, start, finish});
}

bool SupervisedJob::matches(const protocol::JobKey& key) const {
  return !is_forgotten && key.kind == status_.key.kind && key.name == status_.key.name &&
         (key.serial == 0 || key.serial == status_.serial);
}

protocol::JobStatus SupervisedJob::status() const {
  protocol::JobStatus status = status_;
  status.info.log_start = log_.start();
  status.info.log_end = log_.end();
  return status;
}

Streams& SupervisedJob::streams() {
  if (!is_alive()) {
    fail(ErrorCode::conflict, "the {} {} has ended", name_of(key().kind), quote(key().name));
  }
  return streams_.value();
}

void SupervisedJob::resize(TerminalSize size) const {
  if (streams_) {
    streams_->resize(size);
  }
}

void SupervisedJob::signal(const protocol::Signal& request) {
  if (exec_) {
    is_doomed_ = is_doomed_ || request.number == SIGKILL;
    exec_->signal(request.number, target_of(request));
  }
}

void SupervisedJob::set_frozen(bool frozen) {
  if (exec_) {
    exec_->set_frozen(frozen);
  }
}

protocol::TurnBegan SupervisedJob::begin_turn(std::vector<Fd>& ends) {
  ends = streams().attach({true, true, Output::pipe}, std::make_shared<bool>(false));
  is_taken_ = true;
  return {.is_first = !std::exchange(has_had_turn_, true)};
}

void SupervisedJob::end_turn(const protocol::TurnCleanup& cleanup) {
  is_taken_ = false;
  // The last client of a job that has ended is still owed its output.
  if (is_alive()) {
    // A child that the client has forked may keep its sockets open, so we cannot wait for their
    // end.
    streams().drop_clients();
    streams().offer_input(cleanup.input);
  }
}

void SupervisedJob::release_if_over() {
  if (exit() && streams_ && streams_->closed() && !(exec_ && exec_->watches_survivors())) {
    streams_.reset();
  }
}

void SupervisedJob::end() {
  exec_.reset();
  is_forgotten = true;
  if (is_alive() && has_started()) {
    streams().finish();
    status_.info.exit = killed_status;
  } else if (is_alive()) {
    failure_ = Error(ErrorCode::not_running, "the sandbox has stopped");
    streams_.reset();
  }
}

}  // namespace hutch::sandbox
