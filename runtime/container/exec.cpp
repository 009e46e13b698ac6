#include "runtime/container/exec.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::container {
namespace {

using namespace std::chrono_literals;

constexpr int timeout_code = 124;

/// Entering takes milliseconds, unless the container has stopped or starved the new process.
std::chrono::milliseconds time_limit(Timeout timeout) {
  return std::clamp<std::chrono::milliseconds>(timeout.value_or(60s), 10s, 60s);
}

}  // namespace

Exec::Exec(EventLoop& loop, Reaper& reaper, Container& container, const spec::Process& process,
           const Stdio& stdio, Timeout timeout, Events events)
    : loop_(loop),
      reaper_(reaper),
      container_(container),
      events_(std::move(events)),
      timeout_(timeout),
      process_tree_(std::make_shared<ProcessTree>(container.cgroup())),
      oom_kills_before_(process_tree_->count_oom_kills()),
      handshake_(container.enter(process, stdio, *process_tree_)),
      watch_(loop.when_readable(handshake_->fd(), [this] { continue_handshake(); })) {
  limit_handshake();
}

Exec::~Exec() {
  if (process_tree_ && !wait_status_) {
    reaper_.forget(pid_);
  }
}

void Exec::signal(int number, Target target) {
  if (!process_tree_ || handshake_) {
    return;
  }
  if (target == Target::all && number == SIGKILL) {
    kill_all();
  } else if (target == Target::all) {
    signalled_all_ = true;
    process_tree_->signal(number, wait_status_ ? 0 : pid_);
  } else if (!wait_status_) {
    killed_first_ = killed_first_ || number == SIGKILL;
    ::kill(target == Target::process_group ? -pid_ : pid_, number);
  }
}

void Exec::expire() {
  timeout_ = 0ms;
  if (process_tree_ && !handshake_) {
    start_timer();
  }
}

void Exec::set_frozen(bool frozen) {
  if (std::exchange(frozen_, frozen) == frozen || !process_tree_) {
    return;
  }
  if (handshake_) {
    return limit_handshake();
  }
  if (frozen && timeout_) {
    *timeout_ -= std::chrono::floor<std::chrono::milliseconds>(Clock::now() - timer_started_);
  }
  start_timer();
}

void Exec::limit_handshake() {
  timer_ = loop_.after(time_limit(timeout_), [this] {
    // The time that the container spends frozen, as during a commit, does not count.
    if (cgroup::is_frozen(container_.cgroup().paths())) {
      return limit_handshake();
    }
    fail({ErrorCode::timed_out, "the sandbox did not let the command start in time"});
  });
}

void Exec::continue_handshake() {
  try {
    handshake_->advance();
    if (handshake_->awaits_go()) {
      // A process that has already died never sends Executing, so the handshake fails and no exit
      // status is lost.
      pid_ = handshake_->pid();
      reaper_.on_exit(pid_, [this](int status) {
        wait_status_ = status;
        finish_if_ended();
      });
      process_tree_->set_first_process(pid_);
      handshake_->go();
    }
    if (!handshake_->finished()) {
      return;
    }
    container_.adopt_seccomp_listener(*handshake_);
    start_timer();
    Fd terminal = handshake_->take_terminal();
    end_handshake();
    events_.started(std::move(terminal));
  } catch (const std::exception&) {
    return fail(current_error());
  }
  finish_if_ended();
}

void Exec::end_handshake() {
  watch_.reset();
  handshake_.reset();
}

void Exec::fail(const Error& error) {
  end_handshake();
  timer_.reset();
  reaper_.forget(pid_);
  std::exchange(process_tree_, nullptr)->kill();
  events_.failed(error);
}

void Exec::start_timer() {
  timer_.reset();
  timer_started_ = Clock::now();
  if (timeout_ && (!frozen_ || *timeout_ <= 0ms)) {
    timer_ = loop_.after(*timeout_, [this] {
      timed_out_ = true;
      kill_all();
    });
  }
}

void Exec::kill_all() {
  killed_all_ = true;
  timeout_.reset();
  timer_.reset();
  // Without a cgroup they die one by one, and a shell that saw its child go first would carry on.
  if (!wait_status_) {
    ::kill(-pid_, SIGKILL);
  }
  process_tree_->kill();
  finish_if_ended();
}

void Exec::finish_if_ended() {
  if (handshake_) {
    return;
  }
  watch_.reset();
  // After a kill, the caller is told only when the whole tree has ended.
  if (killed_all_ && !process_tree_->ended()) {
    watch_ = process_tree_->watch(loop_, [this] { finish_if_ended(); });
    return;
  }
  if (!wait_status_) {
    return;
  }
  const ExitStatus status = exit_status();
  watch_survivors();
  if (!std::exchange(reported_, true)) {
    events_.exited(status);
  }
}

ExitStatus Exec::exit_status() const {
  const bool oom_killer_ran = WIFSIGNALED(*wait_status_) && !killed_all_ && !killed_first_ &&
                              process_tree_->count_oom_kills() > oom_kills_before_;
  ExitStatus status = decode_wait_status(*wait_status_, oom_killer_ran);
  if (timed_out_) {
    status.code = timeout_code;
    status.timed_out = true;
  }
  return status;
}

void Exec::watch_survivors() {
  const bool cut_short = signalled_all_ || WIFSIGNALED(*wait_status_);
  // Without a cgroup, looking for survivors is too slow for the end of every command.
  const bool has_cgroup = static_cast<bool>(process_tree_->cgroup());
  if (killed_all_ || ((has_cgroup || cut_short) && process_tree_->empty())) {
    process_tree_.reset();
  } else if (has_cgroup) {
    watch_ = process_tree_->watch(loop_, [this] { finish_if_ended(); });
  }
  if (!process_tree_ || !cut_short) {
    timeout_.reset();
    timer_.reset();
  }
}

}  // namespace hutch::container
