#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/signals.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/supervisor/supervisor.hpp"

// The supervisor's handlers for the requests of its clients.
namespace hutch::sandbox {
namespace {

bool has_spare_descriptors(int count) {
  const Fd spare(::fcntl(standard_input.get(), F_DUPFD_CLOEXEC, 0));
  return spare && (count <= 1 || has_spare_descriptors(count - 1));
}

int stop_signal_of(const Record& record) {
  try {
    return parse_signal(record.image_config.stop_signal);
  } catch (const Error&) {
    return SIGTERM;  // The image names no valid signal.
  }
}

}  // namespace

void Supervisor::handle(Connection& connection, Message request) {
  if (request.is<protocol::Debug>()) {
    set_debug_output({});
    connection.debug_log = request.take_fd();
    return;
  }
  set_debug_output(connection.debug_log);
  HUTCH_DEBUG("received the request {}", request.name);

  // Running commands must never run out of descriptors, and stopping must always work.
  constexpr int reserve = 32;
  const bool is_essential = request.is<protocol::Stop>() || request.is<protocol::Kill>() ||
                            request.is<protocol::Signal>() || request.is<protocol::Resize>();
  if (!is_essential && !has_spare_descriptors(reserve)) {
    fail(ErrorCode::failed,
         "the sandbox's supervisor is out of descriptors; end some commands, or raise 'ulimit -Hn' "
         "before starting it");
  }

  if (request.is<protocol::Exec>()) {
    exec(connection, request.as<protocol::Exec>());
  } else if (is_copy_request(request)) {
    set_debug_output({});
    queued_copies_.push_back(
        {connection.hand_over(), std::move(request), std::move(connection.debug_log)});
  } else if (request.is<protocol::Hold>()) {
    const bool freeze = request.as<protocol::Hold>().freeze;
    freezer_->hold(connection.hand_over(), freeze);
  } else if (request.is<protocol::Pause>()) {
    require_paused(false);
    freezer_->pause(connection.hand_over());
  } else if (request.is<protocol::Signal>()) {
    const auto signal = request.as<protocol::Signal>();
    &connection == &connections_.front() ? container_->signal(signal.number, signal.to_group)
                                         : connection.signal(signal);
  } else if (request.is<protocol::Resize>()) {
    connection.resize(request.as<protocol::Resize>().size);
  } else if (request.is<protocol::WaitUntilIdle>()) {
    answer_when_idle(connection, request.as<protocol::WaitUntilIdle>());
  } else if (request.is<protocol::Publish>()) {
    connection.send(protocol::Publish{publish(request.as<protocol::Publish>().port)});
  } else if (request.is<protocol::Wait>()) {
    connection.awaits_exit = true;
  } else if (request.is<protocol::Stop>()) {
    connection.awaits_exit = true;
    const auto wanted = request.as<protocol::Stop>();
    is_restarting_ |= wanted.restarts;
    stop(wanted.timeout);
  } else {
    change(request);
    connection.send(protocol::Done{});
  }
}

void Supervisor::change(const Message& request) {
  if (request.is<protocol::Kill>()) {
    container_->signal(request.as<protocol::Kill>().signal);
  } else if (request.is<protocol::Unpause>()) {
    require_paused(true);
    freezer_->unpause();
  } else if (request.is<protocol::Update>()) {
    update(request.as<protocol::Update>().change);
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older Hutch, which has no {}; stop and start it",
         quote(request.name));
  }
}

void Supervisor::exec(Connection& connection, protocol::Exec request) {
  if (freezer_->is_paused()) {
    fail(ErrorCode::conflict, "the sandbox {} is paused; unpause it first", quote(record_.name));
  }
  request.process = exec_process(record_, std::move(request.process));
  connection.exec(reaper_, *container_, request);
}

netns::Port Supervisor::publish(const netns::Port& port) {
  const auto known = std::ranges::find_if(
      state_.ports, [&](const netns::Port& one) { return one.has_guest_of(port); });
  if (known != state_.ports.end()) {
    return *known;
  }
  // `host_port` stays the last.
  state_.ports.insert(state_.ports.begin(), forwarder_->add(port));
  forwarder_->start(netns::Namespace::of_process(container_->pid()), state_.link);
  directory_.write_state(state_);
  return state_.ports.front();
}

void Supervisor::stop(std::chrono::milliseconds timeout) {
  if (timeout.count() <= 0) {
    return container_->signal(SIGKILL);
  }
  kill_timers_.push_back(loop_.after(timeout, [this] { container_->signal(SIGKILL); }));
  container_->signal(stop_signal_of(record_));
  freezer_->thaw_for_stop();
}

void Supervisor::require_paused(bool expected) const {
  if (freezer_->is_paused() != expected) {
    fail(ErrorCode::conflict, "the sandbox {} is {} paused", quote(record_.name),
         expected ? "not" : "already");
  }
}

void Supervisor::update(const Change& change) {
  Record updated = record_.with(change);
  if ((change.ttl || change.idle_timeout) && container_->was_killed()) {
    fail(ErrorCode::not_running, "the sandbox {} is stopping", quote(record_.name));
  }
  if (change.network && !egress_ && has_uplink(updated.settings)) {
    fail(ErrorCode::conflict, "the sandbox {} was started without a network; stop it first",
         quote(record_.name));
  }
  if (change.limits && updated.settings.limits.has_cpuset()) {
    // A hybrid host needs another cgroup for that, which goes on record before it is created.
    record_.cgroups = cgroup::with_cgroups_for(updated.settings.limits, record_.cgroups);
    updated.cgroups = record_.cgroups;
    directory_.write_record(record_);
    container_->cgroup().extend(record_.cgroups);
  }
  // The kernel may refuse the limits and the disk the record, so these two come first.
  const auto set_limits = [&](const Record& record) {
    if (change.limits) {
      container_->cgroup().set_limits(record.settings.limits);
    }
  };
  set_limits(updated);
  try {
    directory_.write_record(updated);
  } catch (const Error&) {
    set_limits(record_);
    throw;
  }
  record_ = std::move(updated);
  if (change.network && egress_) {
    egress_->enforce(policy_of(record_));
  }
  if (change.idle_timeout) {
    reset_idle_timeout();
  }
  if (change.ttl) {
    watch_expiry();
  }
}

}  // namespace hutch::sandbox
