#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/supervisor/supervisor.hpp"

// The idle timeout, which stops a sandbox or puts it to sleep, and what wakes it again.
namespace hutch::sandbox {

void Supervisor::reset_idle_timeout() {
  idle_timer_.reset();
  last_busy_ = std::chrono::steady_clock::now();
  if (const auto timeout = record_.settings.session.idle_timeout) {
    idle_timer_ = loop_.after(*timeout, [this, timeout] { watch_idleness(*timeout); });
  }
}

void Supervisor::watch_idleness(std::chrono::milliseconds timeout) {
  const auto left = was_busy_ ? timeout : last_busy_ + timeout - std::chrono::steady_clock::now();
  if (left.count() > 0) {
    idle_timer_ = loop_.after(std::chrono::ceil<std::chrono::milliseconds>(left),
                              [this, timeout] { watch_idleness(timeout); });
  } else if (!record_.settings.session.pauses_when_idle) {
    stop({.timeout = stop_timeout_of(record_)});
  } else {
    idle_timer_.reset();
    if (freezer_ && !stop_ && !freezer_->is_paused()) {
      freezer_->sleep();
      note_event("pause", {{"reason", "idle"}});
    }
  }
}

void Supervisor::note_use() {
  last_busy_ = std::chrono::steady_clock::now();
  if (freezer_ && freezer_->is_asleep()) {
    reclaimer_.reset();
    freezer_->wake();
    HUTCH_DEBUG("woke the sandbox");
    note_event("unpause", {{"reason", "use"}});
  }
}

void Supervisor::note_activity() {
  const bool got_datagram = forwarder_->take_activity();
  const bool busy = log_.take_activity() || got_datagram || !copiers_.empty() ||
                    shells_.have_clients() || (freezer_ && freezer_->is_held()) ||
                    !forwarder_->idle() ||
                    std::ranges::any_of(connections_, &Connection::awaits_command);
  if (std::exchange(was_busy_, busy || jobs_.has_clients()) || was_busy_) {
    note_use();
  }
  advance_sleep();
}

void Supervisor::note_request(const Message& request) {
  const bool needs_no_process = request.is<protocol::Wait>() || request.is<protocol::Pause>() ||
                                request.is<protocol::Unpause>() || request.is<protocol::Rename>() ||
                                request.is<protocol::Detach>() || is_job_query(request) ||
                                request.is<protocol::ListShells>() ||
                                request.is<protocol::Update>() ||
                                request.is<protocol::ChangeNetwork>() || is_memory_request(request);
  if (!needs_no_process) {
    note_use();
  }
}

void Supervisor::advance_sleep() {
  if (!record_.settings.session.pauses_when_idle || !freezer_) {
    return;
  }
  if (!freezer_->is_asleep()) {
    reclaimer_.reset();
  } else if (!reclaimer_ && freezer_->has_stopped()) {
    reclaimer_.emplace(reaper_, container_->cgroup().paths());
  }
  if (!idle_timer_ && !freezer_->is_frozen()) {
    reset_idle_timeout();
  }
  record_pause(freezer_->is_paused());
}

void Supervisor::record_pause(bool is_paused) {
  if (!record_.settings.session.pauses_when_idle ||
      std::exchange(state_.paused_on_request, is_paused) == is_paused) {
    return;
  }
  try {
    directory_.write_state(state_);
  } catch (const Error&) {
    // Then clients take the pause for sleep, but we still refuse their commands.
  }
}

}  // namespace hutch::sandbox
