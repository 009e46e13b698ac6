#include "runtime/container/exec.hpp"

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::container {
namespace {

using namespace std::chrono_literals;

constexpr int timeout_code = 124;

/// Getting in takes milliseconds, unless the container has stopped the newcomer or starves it.
std::chrono::milliseconds patience(Timeout timeout) {
  return std::clamp<std::chrono::milliseconds>(timeout.value_or(60s), 10s, 60s);
}

}  // namespace

Exec::Exec(EventLoop& loop, Reaper& reaper, Container& container, const spec::Process& process,
           const Stdio& stdio, Timeout timeout, Events events)
    : loop_(loop),
      reaper_(reaper),
      events_(std::move(events)),
      timeout_(timeout),
      cgroups_(container.cgroup().paths()),
      oom_kills_before_(cgroup::count_oom_kills(cgroups_)),
      family_(std::in_place, container.cgroup()),
      handshake_(container.enter(process, stdio, *family_)),
      watch_(loop.when_readable(handshake_->fd(), [this] { continue_handshake(); })) {
  limit_handshake();
}

Exec::~Exec() {
  if (family_ && !wait_status_) {
    reaper_.forget(pid_);
  }
}

void Exec::signal(int number, bool to_group) {
  if (family_ && !handshake_ && !wait_status_) {
    ::kill(to_group ? -pid_ : pid_, number);
  }
}

void Exec::expire() {
  timeout_ = std::chrono::milliseconds(1);
  if (family_ && !handshake_) {
    timer_ = loop_.after(*timeout_, [this] { time_out(); });
  }
}

void Exec::limit_handshake() {
  timer_ = loop_.after(patience(timeout_), [this] {
    // A long commit is not the container's fault.
    if (cgroup::is_frozen(cgroups_)) {
      return limit_handshake();
    }
    fail({ErrorCode::timed_out, "the sandbox did not let the command start in time"});
  });
}

void Exec::continue_handshake() {
  try {
    handshake_->advance();
    if (handshake_->awaits_go()) {
      // A process that has died by now never says that it is executing, so no status is lost.
      pid_ = handshake_->pid();
      reaper_.on_exit(pid_, [this](int status) {
        wait_status_ = status;
        finish_if_ended();
      });
      family_->found(pid_);
      handshake_->go();
    }
    if (!handshake_->finished()) {
      return;
    }
    timer_ = timeout_ ? loop_.after(*timeout_, [this] { time_out(); }) : EventLoop::Watch();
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
  std::exchange(family_, std::nullopt)->kill();
  events_.failed(error);
}

void Exec::time_out() {
  timed_out_ = true;
  family_->kill();
  finish_if_ended();
}

void Exec::finish_if_ended() {
  if (handshake_) {
    return;
  }
  watch_.reset();
  // After a timeout, the caller is told only when the whole tree has ended.
  if (timed_out_ && !family_->ended()) {
    watch_ = family_->watch(loop_, [this] { finish_if_ended(); });
    return;
  }
  if (!wait_status_) {
    return;
  }
  timer_.reset();
  family_.reset();
  const bool oom_killer_ran = !timed_out_ && cgroup::count_oom_kills(cgroups_) > oom_kills_before_;
  ExitStatus status = decode_wait_status(*wait_status_, oom_killer_ran);
  if (timed_out_) {
    status.code = timeout_code;
    status.timed_out = true;
  }
  events_.exited(status);
}

}  // namespace hutch::container
