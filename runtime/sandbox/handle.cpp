#include "runtime/sandbox/handle.hpp"

#include <csignal>

#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/sandbox/agent_session.hpp"
#include "runtime/sandbox/protocol.hpp"
#include "runtime/sandbox/rollback.hpp"

namespace hutch::sandbox {
namespace {

/// The init dies with its supervisor, and the rest of the sandbox with the init.
void record_lost_supervisor(const Directory& directory, const Record& record, const State& last) {
  cgroup::destroy(record.cgroups);
  const State lost{.status = Status::exited,
                   .started_at = last.started_at,
                   .finished_at = now_in_nanoseconds(),
                   .exit = {.code = 128 + SIGKILL, .signal = SIGKILL},
                   .error = "its supervisor was killed or failed, or the host went down"};
  try {
    directory.write_state(lost);
  } catch (const Error& error) {
    // Removing sandboxes is how a full disk is cured, so that must still work.
    if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) {
      throw;
    }
  }
}

}  // namespace

std::optional<State> Handle::try_state() const {
  const auto directory = store_.try_open(record_.id);
  if (!directory) {
    return std::nullopt;
  }
  bool running = directory->try_connect().has_value();
  State state = directory->read_state();
  // A restart may have put the cgroups elsewhere, and the time to live may have been changed.
  const auto current_record = [&] { return directory->try_read_record().value_or(record_); };
  if (running != (state.status == Status::running) ||
      (!running && (state.status != Status::exited || current_record().is_disposable()))) {
    const auto locked = try_lock();
    if (!locked) {
      return std::nullopt;
    }
    running = locked->running;
    state = directory->read_state();
  }
  if (!running) {
    state.status = Status::exited;
    return state;
  }
  const cgroup::Paths cgroups = current_record().cgroups;
  state.status = cgroup::is_frozen(cgroups) ? Status::paused : Status::running;
  state.oom_kills = cgroup::count_oom_kills(cgroups);
  return state;
}

State Handle::state() const {
  auto state = try_state();
  if (!state) {
    fail_gone();
  }
  return std::move(*state);
}

State Handle::running_state() const {
  State current = state();
  if (current.status == Status::exited) {
    fail_not_running();
  }
  return current;
}

std::optional<Handle::Locked> Handle::try_lock() const {
  auto directory = store_.try_open(record_.id);
  if (!directory) {
    return std::nullopt;
  }
  FileLock lock = directory->lock();
  auto record = directory->try_read_record();
  if (!record) {
    return std::nullopt;
  }
  const bool running = directory->try_connect().has_value();
  if (!running) {
    finish_rollback(store_, *directory, *record);
  }
  if (!running && record->is_disposable()) {
    store_.erase(*directory, *record);
    return std::nullopt;
  }
  if (const State last = directory->read_state(); !running && last.status != Status::exited) {
    record_lost_supervisor(*directory, *record, last);
  }
  return Locked{std::move(*directory), std::move(lock), std::move(*record), running};
}

Handle::Locked Handle::lock() const {
  auto locked = try_lock();
  if (!locked) {
    fail_gone();
  }
  return std::move(*locked);
}

Directory Handle::directory() const {
  auto directory = store_.try_open(record_.id);
  if (!directory) {
    fail_gone();
  }
  return std::move(*directory);
}

std::optional<Channel> Handle::try_connect() const {
  const auto directory = store_.try_open(record_.id);
  if (auto channel = directory ? directory->try_connect() : std::nullopt) {
    return channel;
  }
  // It may be starting.
  const auto locked = try_lock();
  return locked ? locked->directory.try_connect() : std::nullopt;
}

std::optional<Handle::Answer> Handle::try_exchange(
    const std::function<void(const Channel&)>& send) const {
  std::optional<Channel> channel = try_connect();
  if (!channel) {
    return std::nullopt;
  }
  try {
    send(*channel);
    Message message = channel->receive();
    return Answer{std::move(*channel), std::move(message)};
  } catch (const Error& error) {
    if (is_disconnection(error)) {
      return std::nullopt;
    }
    throw;
  }
}

ExitStatus Handle::wait() const {
  while (true) {
    if (const auto answer = try_ask(protocol::Wait{})) {
      return answer->message.as<protocol::Exited>().status;
    }
    if (const State current = state(); current.status == Status::exited) {
      return current.exit;
    }
  }
}

void Handle::stop(std::chrono::milliseconds grace) const {
  if (!try_ask(protocol::Stop{grace})) {
    (void)try_lock();  // Waits for a supervisor that is already on its way out.
  }
}

void Handle::kill(int signal) const {
  if (signal == SIGKILL) {
    ask(protocol::Stop{});
  } else {
    ask(protocol::Kill{signal});
  }
}

void Handle::pause() const {
  ask(protocol::Pause{});
}

void Handle::unpause() const {
  ask(protocol::Unpause{});
}

template <class Request>
void Handle::change(const Request& request, const std::function<void(Record&)>& edit) const {
  while (!try_ask(request)) {
    if (Locked locked = lock(); !locked.running) {
      locked.record.require_whole();
      edit(locked.record);
      return locked.directory.write_record(locked.record);
    }
  }
}

void Handle::update(const LimitRequest& request) const {
  change(protocol::Update{request}, [&](Record& record) {
    record.settings.limits = change_limits(record.settings.limits, request);
  });
}

void Handle::change_network(const NetworkChange& edit) const {
  change(protocol::ChangeNetwork{edit}, [&](Record& record) {
    change_egress(edit, record.settings.network_mode(), record.settings.egress);
  });
}

void Handle::set_ttl(std::optional<std::chrono::milliseconds> limit) const {
  check_time_limit(limit);
  change(protocol::SetTtl{limit}, [&](Record& record) { record.set_ttl(limit); });
}

void Handle::set_idle_timeout(std::optional<std::chrono::milliseconds> limit) const {
  check_time_limit(limit);
  change(protocol::SetIdleTimeout{limit},
         [&](Record& record) { record.settings.session.idle_timeout = limit; });
}

void Handle::remove(bool force) const {
  (void)directory();
  while (true) {
    if (force) {
      stop({});
    }
    const auto locked = try_lock();
    if (!locked) {
      return;
    }
    if (!locked->running) {
      return store_.erase(locked->directory, locked->record);
    }
    if (!force) {
      fail(ErrorCode::conflict, "the sandbox {} is running; stop it first, or pass -f",
           quote(record_.name));
    }
  }
}

void Handle::fail_gone() const {
  fail(ErrorCode::not_found, "the sandbox {} has been removed", quote(record_.name));
}

void Handle::fail_not_running() const {
  if (!try_lock()) {
    fail_gone();
  }
  fail(ErrorCode::not_running, "the sandbox {} is not running; start it first",
       quote(record_.name));
}

}  // namespace hutch::sandbox
