#include "runtime/sandbox/client/handle.hpp"

#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/interruptible_lock.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/rollback.hpp"

namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;
using Mode = FileLock::Mode;

/// The init dies with its supervisor, and the rest of the sandbox with the init.
State lost_state(const State& last) {
  return {.status = Status::exited,
          .started_at = last.started_at,
          .finished_at = now_in_nanoseconds(),
          .exit = {.code = 128 + SIGKILL, .signal = SIGKILL},
          .error = "its supervisor was killed or failed, or the host went down"};
}

void record_lost_supervisor(const Directory& directory, const Record& record, const State& last) {
  cgroup::destroy(record.cgroups);
  try {
    directory.write_state(lost_state(last));
  } catch (const Error& error) {
    // Removing sandboxes is how a full disk is cured, so that must still work.
    if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) {
      throw;
    }
  }
}

/// Whether a stopped sandbox has something that the next holder of its lock must finish.
bool is_unsettled(const Directory& directory, const Record& record) {
  const Status last = directory.read_state().status;
  return record.is_disposable(last) || !is_stopped(last) || is_rolling_back(directory);
}

State live_state(State state, const Record& record) {
  state.status = cgroup::is_frozen(record.cgroups) ? Status::paused : Status::running;
  state.oom_kills = cgroup::count_oom_kills(record.cgroups);
  return state;
}

/// The state of a sandbox that has no supervisor, and that may need clearing up after one. Nothing
/// if it has started or gone meanwhile.
std::optional<State> try_settle(const Handle& sandbox, const Directory& directory,
                                const State& seen) {
  // A start can be slow, as a fork's is. If the lock is free, its starter has died.
  const bool is_starting = seen.status == Status::starting;
  const auto locked = sandbox.try_lock(Mode::exclusive, is_starting ? 0ms : brief_hold);
  if (locked ? locked->running : !directory.exists() || directory.try_connect()) {
    return std::nullopt;
  }
  if (is_starting && !locked) {
    return seen;
  }
  // A busy lock or a full disk may have kept the loss from being recorded.
  const State last = directory.read_state();
  const bool is_lost = locked ? !is_stopped(last.status) : last.status == Status::running;
  return is_lost ? lost_state(last) : last;
}

/// Returns when the server has gone.
void end_server(const Directory& directory, Directory::Server server) {
  try {
    if (const auto channel = directory.try_connect(server)) {
      channel->send(protocol::Stop{});
      while (channel->try_receive()) {
      }
    }
  } catch (const Error& error) {
    if (!is_disconnection(error)) {
      throw;
    }
  }
}

std::optional<Channel> try_connect_to_supervisor(const Directory& directory) {
  std::optional<Channel> supervisor = directory.try_connect();
  // The first version of the protocol has no debug log.
  if (supervisor && debug_output() && directory.read_state().protocol_version > 1) {
    share_debug_output(*supervisor);
  }
  return supervisor;
}

/// Sends a request that a supervisor answers when the sandbox has ended. Returns `std::nullopt` if
/// there is no supervisor, or it dies first.
template <class Request>
std::optional<ExitStatus> try_await_exit(const std::optional<Channel>& supervisor,
                                         const Request& request, Timeout timeout = {}) {
  if (!supervisor) {
    return std::nullopt;
  }
  try {
    supervisor->send(request);
    if (pollfd answer{supervisor->fd().get(), POLLIN}; !wait_interruptibly({&answer, 1}, timeout)) {
      fail(ErrorCode::timed_out, "the sandbox is still running after {} ms", timeout->count());
    }
    return supervisor->expect<protocol::Exited>().status;
  } catch (const Error& error) {
    if (is_disconnection(error)) {
      return std::nullopt;
    }
    throw;
  }
}

}  // namespace

void share_debug_output(const Channel& supervisor) {
  try {
    if (debug_output()) {
      supervisor.send(protocol::Debug{}, {debug_output()});
    }
  } catch (const Error&) {
    // If the supervisor has gone, the request that follows finds that out too.
  }
}

Handle Handle::find(const Store& store, const std::string& text) {
  std::optional<Record> record = store.try_find(text);
  if (!record) {
    fail(ErrorCode::not_found, "there is no sandbox {}; see 'hutch ps -a'", quote(text));
  }
  return {store, std::move(*record)};
}

std::optional<Handle> Handle::try_find_session(const Store& store, const std::string& name) {
  std::optional<Record> record = store.try_find_session(name);
  return record ? std::optional(Handle(store, std::move(*record))) : std::nullopt;
}

std::vector<Handle> Handle::list(const Store& store) {
  std::vector<Handle> handles;
  for (Record& record : store.list()) {
    handles.emplace_back(store, std::move(record));
  }
  return handles;
}

Record Handle::current_record() const {
  auto record = directory().try_read_record();
  if (!record) {
    fail_gone();
  }
  return std::move(*record);
}

std::optional<Observation> Handle::try_observe() const {
  while (const auto directory = store_.try_open(record_.id)) {
    const std::optional<Channel> supervisor = directory->try_connect();
    const State state = directory->read_state();
    // A restart may have put the cgroups elsewhere, and the time to live may have been changed.
    auto record = directory->try_read_record();
    if (!record) {
      break;
    }
    std::optional<State> current;
    if (!supervisor) {
      const bool is_settled = is_stopped(state.status) && !record->is_disposable(state.status);
      current = is_settled ? state : try_settle(*this, *directory, state);
    } else if (const bool has_exited = state.status == Status::exited;
               state.status == Status::running ||
               // A supervisor records the exit just before it hangs up.
               !wait_for(supervisor->fd(), POLLIN, has_exited ? brief_hold : 0ms)) {
      current = live_state(state, *record);
    }
    if (current) {
      return Observation{std::move(*record), std::move(*current)};
    }
  }
  return std::nullopt;
}

Observation Handle::observe() const {
  auto observation = try_observe();
  if (!observation) {
    fail_gone();
  }
  return std::move(*observation);
}

std::optional<State> Handle::try_state() const {
  auto observation = try_observe();
  return observation ? std::optional(std::move(observation->state)) : std::nullopt;
}

State Handle::running_state() const {
  State current = state();
  if (current.status == Status::starting && try_connect()) {
    current = state();
  }
  if (is_stopped(current.status) || current.status == Status::starting) {
    fail_not_running();
  }
  return current;
}

std::optional<Handle::Locked> Handle::try_lock(Mode mode, Timeout timeout) const {
  auto directory = store_.try_open(record_.id);
  auto lock = directory ? directory->try_lock(mode, timeout) : std::nullopt;
  if (!lock) {
    return std::nullopt;
  }
  // In this order, the files are as a supervisor that has just ended left them.
  const bool running = directory->try_connect().has_value();
  auto record = directory->try_read_record();
  if (!record) {
    return std::nullopt;
  }
  if (!running && is_unsettled(*directory, *record)) {
    if (mode == Mode::shared) {
      lock.reset();
      return try_lock(Mode::exclusive, timeout);
    }
    // Only the record says whether a rollback has a workspace to put back.
    if (!record->damaged) {
      finish_rollback(store_, *directory, *record);
    }
    const State last = directory->read_state();
    if (record->is_disposable(last.status)) {
      store_.erase(*directory, *record).delete_files();
      return std::nullopt;
    }
    if (!is_stopped(last.status)) {
      record_lost_supervisor(*directory, *record, last);
    }
  }
  return Locked{std::move(*directory), std::move(*lock), std::move(*record), running};
}

Handle::Locked Handle::lock(Mode mode) const {
  auto locked = try_lock(mode);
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
  if (!directory) {
    return std::nullopt;
  }
  if (auto channel = try_connect_to_supervisor(*directory)) {
    return channel;
  }
  // A starter holds the lock until the supervisor listens.
  if (!is_stopped(directory->read_state().status)) {
    (void)try_lock(Mode::shared);
  }
  return try_connect_to_supervisor(*directory);
}

std::optional<Handle::Answer> Handle::try_exchange(
    std::optional<Channel> channel, const std::function<void(const Channel&)>& send) {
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

ExitStatus Handle::wait(Timeout timeout) const {
  while (true) {
    if (const auto status = try_await_exit(try_connect(), protocol::Wait{}, timeout)) {
      return *status;
    }
    if (const State current = state(); is_stopped(current.status)) {
      return current.exit;
    }
  }
}

void Handle::stop(std::chrono::milliseconds grace) const {
  const auto directory = store_.try_open(record_.id);
  if (!directory) {
    return;
  }
  std::optional<Channel> supervisor = try_connect_to_supervisor(*directory);
  if (!supervisor && !is_stopped(directory->read_state().status)) {
    // Looking clears up after a supervisor that died. A starter may be slow, or stopped for good.
    if (const auto state = try_state(); state && state->status == Status::starting) {
      directory->cancel_start();
    }
    supervisor = directory->try_connect();
  }
  if (!try_await_exit(supervisor, protocol::Stop{grace})) {
    (void)try_state();
  }
}

void Handle::stop_for_restart(const Locked& locked, std::chrono::milliseconds grace) const {
  if (locked.record.settings.auto_remove) {
    require_current_supervisor("restart it without removing it");
  }
  try_await_exit(try_connect_to_supervisor(locked.directory), protocol::Stop{grace, true});
}

void Handle::require_current_supervisor(std::string_view purpose) const {
  const State last = directory().read_state();
  if (last.status == Status::running && last.protocol_version < protocol::version &&
      state().status != Status::exited) {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older Hutch, which cannot {}; stop and start it", purpose);
  }
}

void Handle::kill(int signal) const {
  check_signal(signal);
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

void Handle::update(const Change& change) const {
  while (!try_ask(protocol::Update{change})) {
    if (const Locked locked = lock(); !locked.running) {
      return locked.directory.write_record(locked.record.with(change));
    }
  }
}

void Handle::remove(bool force, std::chrono::milliseconds grace) const {
  const Directory existing = directory();
  while (true) {
    if (force) {
      stop(grace);
    }
    if (force || !existing.try_connect()) {
      const auto locked = try_lock(Mode::exclusive, force ? Timeout(brief_hold) : Timeout());
      if (!locked) {
        return remove_without_lock();
      }
      if (!locked->running) {
        return store_.erase(locked->directory, locked->record).delete_files();
      }
    }
    // One whose supervisor is on its way out has stopped, as far as its user can tell.
    if (const auto state = try_state(); !force && state && !is_stopped(state->status)) {
      fail(ErrorCode::conflict, "the sandbox {} is running; stop it first, or pass -f",
           quote(record_.name));
    }
  }
}

void Handle::remove_without_lock() const {
  const auto directory = store_.try_open(record_.id);
  const auto record = directory ? directory->try_read_record() : std::nullopt;
  if (!record) {
    return;
  }
  const RemovedFiles remains = store_.erase(*directory, *record);
  // A server checks that the sandbox exists once it listens, so it gives up or is found here.
  end_server(*directory, Directory::Server::supervisor);
  end_server(*directory, Directory::Server::copies);
  remains.delete_files();
}

void Handle::fail_gone() const {
  fail(ErrorCode::not_found, "the sandbox {} has been removed", quote(record_.name));
}

void Handle::fail_not_running() const {
  if (!try_state()) {
    fail_gone();
  }
  fail(ErrorCode::not_running, "the sandbox {} is not running; start it first",
       quote(record_.name));
}

}  // namespace hutch::sandbox
