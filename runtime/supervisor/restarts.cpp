#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/supervisor/supervisor.hpp"

// What decides whether a sandbox's command runs again: its restart policy, and stops.
namespace hutch::sandbox {
namespace {

/// The kernel has no event for a lock that has become free.
constexpr std::chrono::milliseconds restart_lock_retry{100};

}  // namespace

void Supervisor::stop(const protocol::Stop& request) {
  const int signal = request.signal != 0 ? request.signal : stop_signal_of(record_);
  end_restarts(request);
  if (!container_) {
    return;
  }
  if (request.timeout.count() <= 0 || signal == SIGKILL) {
    return signal_command(SIGKILL);
  }
  kill_timers_.push_back(loop_.after(request.timeout, [this] { signal_command(SIGKILL); }));
  signal_command(signal);
  freezer_->thaw_for_stop();
}

void Supervisor::kill(int signal) {
  // Any other signal may only ask the command to reload or to log, and so leaves the policy alone.
  if (signal == SIGKILL || signal == stop_signal_of(record_)) {
    end_restarts({.signal = SIGKILL});
  }
  if (container_) {
    signal_command(signal);
  }
}

void Supervisor::signal_command(int signal) {
  container_->signal(signal);
  note_event("kill", {{"signal", std::to_string(signal)}});
}

void Supervisor::end_restarts(const protocol::Stop& request) {
  // The host's shutdown must not undo a user's stop that is still under way.
  const bool was_requested = stop_ && !stop_->restarts && !stop_->by_host;
  stop_ = request;
  stop_->by_host = request.by_host && !was_requested;
  cancel_restart();
}

void Supervisor::cancel_restart() {
  if (restart_timer_) {
    restart_timer_.reset();
    // A client's request is answered first.
    loop_.defer([this] { finish(); });
  }
}

void Supervisor::restart_or_finish() {
  // If the client of a restart has been killed, only the policy can still start the sandbox.
  const bool is_abandoned = stop_ && stop_->restarts && !record_.should_be_removed(state_) &&
                            std::ranges::none_of(connections_, [](const Connection& one) {
                              return one.restarts && one.connected();
                            });
  if ((stop_ && !is_abandoned) ||
      !should_restart(record_.settings.service.restart, state_.exit.code, state_.restart_count)) {
    return finish();
  }
  stop_.reset();
  try {
    schedule_restart();
  } catch (const Error& error) {
    state_.error = printable(with_context("it could not be restarted", error).message());
    finish();
  }
}

void Supervisor::schedule_restart() {
  state_.status = Status::restarting;
  state_.supervisor_pid = ::getpid();
  state_.protocol_version = protocol::version;
  ++state_.restart_count;
  // The ports are taken again at once, so that they keep their numbers.
  auto next = std::make_unique<netns::Forwarder>(loop_, forwarder_->ports());
  last_forwarder_ = std::exchange(forwarder_, std::move(next));
  directory_.write_state(state_);
  note_end_of_run();

  const auto uptime = std::chrono::steady_clock::now() - launched_;
  restart_delay_ =
      next_restart_delay(restart_delay_, std::chrono::floor<std::chrono::milliseconds>(uptime));
  restart_timer_ = loop_.after(restart_delay_, [this] { restart(); });
  HUTCH_DEBUG("restarting in {} ms", restart_delay_.count());
  for (Connection& connection : connections_) {
    if (connection.awaits_exit) {
      connection.send(protocol::Exited{state_.exit});
      connection.hang_up();
    }
  }
  release_overlay();
}

void Supervisor::restart() {
  restart_timer_.reset();
  const State last = state_;
  try {
    // A commit or a fork reads the files under this lock, and counts on no start meanwhile.
    // The last overlay may still be syncing too.
    const auto lock = FileLock::try_acquire(directory_.fd(), FileLock::Mode::exclusive);
    if (!lock || (directory_.has_writable_layer() && !directory_.try_mark_as_mounted())) {
      restart_timer_ = loop_.after(restart_lock_retry, [this] { restart(); });
      return;
    }
    for (Connection& connection : connections_) {
      if (connection.holds_files) {
        connection.hang_up();
      }
    }
    last_forwarder_.reset();
    egress_.reset();
    launch({});
    connect_streams();
  } catch (const std::exception&) {
    const Error error = current_error();
    tear_down(true);
    state_ = last;
    state_.error = printable(error.message());
    launched_ = std::chrono::steady_clock::now();
    // A wait for a network's lock uses up none of the policy's restarts.
    const bool was_busy = netns::is_about_busy_network(error);
    state_.restart_count -= was_busy ? 1 : 0;
    // A sandbox whose namespaces this one shares may be restarting too. As in Docker, any other
    // failure to start is final.
    was_busy || error.code() == ErrorCode::not_running ? restart_or_finish() : finish();
  }
}

}  // namespace hutch::sandbox
