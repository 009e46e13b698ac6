#include "runtime/sandbox/client/handle.hpp"

#include <algorithm>

#include "base/interruptible_lock.hpp"
#include "base/parallel.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/log.hpp"
#include "runtime/sandbox/state/service.hpp"

// Finds, observes and locks a sandbox, and recovers it after a crash. control.cpp has the rest.
namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;
using Mode = FileLock::Mode;

/// The init dies with its supervisor, and the rest of the sandbox with the init.
State lost_state(const State& last) {
  State lost = state_after_run(last, killed_status);
  lost.error = "its supervisor was killed or failed, or the host went down";
  return lost;
}

void record_lost_supervisor(const Store& store, const Directory& directory, const Record& record,
                            const State& last) {
  cgroup::destroy(record.cgroups);
  // A log that cannot be read must not keep the sandbox from being listed or removed.
  (void)guarded([&] { repair_logs(directory.fd()); });
  try {
    const State lost = lost_state(last);
    directory.write_state(lost);
    if (last.status == Status::running) {
      record_event(store.directory(), record, "die",
                   {{"exitCode", std::to_string(lost.exit.code)}});
    }
  } catch (const Error& error) {
    // Users free a full disk by removing sandboxes, so that must still work.
    if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) {
      throw;
    }
  }
}

/// Whether a stopped sandbox has a removal, a rollback, a lost supervisor or an unfinished copy of
/// its workspace to clean up after.
bool needs_recovery(const Store& store, const Directory& directory, const Record& record) {
  const State last = directory.read_state();
  return record.should_be_removed(last) || !is_stopped(last.status) ||
         directory.is_rolling_back() ||
         (record.settings.session.agent && workspace_files(store, record).is_exposed());
}

State live_state(State state, const Record& record) {
  state.status = cgroup::is_frozen(record.cgroups) ? Status::paused : Status::running;
  state.oom_kills = cgroup::count_oom_kills(record.cgroups);
  return state;
}

/// Returns the state of a sandbox that is neither starting nor ending, and needs no recovery.
/// `has_supervisor` must have been asked before `state` was read, and that before `record`.
std::optional<State> try_steady_state(bool has_supervisor, const State& state,
                                      const Record& record) {
  if (has_supervisor && state.status == Status::running) {
    return live_state(state, record);
  }
  const bool is_steady = has_supervisor
                             ? state.status == Status::restarting
                             : is_stopped(state.status) && !record.should_be_removed(state);
  return is_steady ? std::optional(state) : std::nullopt;
}

/// Cleans up after a sandbox that has no supervisor, and returns its state. Returns `std::nullopt`
/// if it was started or removed meanwhile.
std::optional<State> try_recover(const Handle& sandbox, const Directory& directory,
                                 const State& seen) {
  // A start can be slow, as a fork's is. If the lock is free, its starter has died.
  const bool is_starting = seen.status == Status::starting;
  const auto locked = sandbox.try_lock(Mode::exclusive, is_starting ? 0ms : short_lock_timeout);
  if (locked ? locked->running : !directory.exists() || directory.try_connect()) {
    return std::nullopt;
  }
  if (is_starting && !locked) {
    return seen;
  }
  // A busy lock or a full disk may have kept the loss from being recorded.
  const State last = directory.read_state();
  const bool is_lost = !is_stopped(last.status) && (locked || last.status != Status::starting);
  return is_lost ? lost_state(last) : last;
}

/// The default command is meant to keep a sandbox open, but an image's Entrypoint receives it and
/// may end instead. If that has happened, this describes the command, its status and its last
/// output. Otherwise it returns an empty string.
std::string explain_early_exit(const Directory& directory, const Record& record,
                               const State& state) {
  if (state.status != Status::exited || !record.settings.has_default_command ||
      run_config_of(record).entrypoint.empty()) {
    return {};
  }
  constexpr std::size_t longest = 512;
  std::string output;
  LogCursor(directory.fd(), output_log_name)
      .read_new([&](Stream, std::int64_t /*time*/, std::string_view data) {
        output += data;
        output.erase(0, output.size() - std::min(output.size(), longest));
      });
  const std::string_view last = trim(output);
  return fmt::format("its command {} ended with status {} and {}",
                     quote(join(main_process(record).args, " ")), state.exit.code,
                     last.empty() ? "printed nothing" : "last printed " + quote(last));
}

}  // namespace

Handle Handle::find(const Store& store, const std::string& text) {
  std::optional<Record> record = store.try_find(text);
  // Docker's object has the name as "/db", and scripts pass that on.
  if (!record && text.size() > 1 && text.rfind('/') == 0) {
    record = store.try_find_session(text.substr(1));
  }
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
  std::vector<Record> records = store.list();
  handles.reserve(records.size());
  for (Record& record : records) {
    handles.emplace_back(store, std::move(record));
  }
  return handles;
}

void Handle::observe_all(const Store& store, const std::function<bool(const Record&)>& is_wanted,
                         const std::function<void(Observation&&)>& take) {
  const SocketProbe probe;
  const auto try_at_once = [&](const Directory& directory) {
    const bool has_supervisor = directory.has_supervisor(probe);
    const State stored = directory.read_state();
    std::optional<Record> record = directory.try_read_record();
    if (!record || !is_wanted(*record)) {
      return record.has_value();
    }
    // To read the cgroups would take a quarter of a listing's time.
    const bool is_as_stored = has_supervisor && stored.status == Status::running &&
                              stored.protocol_version >= protocol::version &&
                              !directory.may_be_frozen();
    std::optional<State> state =
        is_as_stored ? stored : try_steady_state(has_supervisor, stored, *record);
    if (state) {
      take({std::move(*record), std::move(*state)});
    }
    return state.has_value();
  };
  std::vector<std::string> ids = store.tidy_ids();
  for_each_in_parallel(ids.size(), [&](std::size_t index) {
    if (const auto directory = store.try_open(ids[index]); directory && try_at_once(*directory)) {
      ids[index].clear();
    }
  });
  // The rest may need locks and clean-up.
  std::erase(ids, "");
  for (const std::string& id : ids) {
    std::optional<Record> record = store.try_load(id);
    if (auto seen = record && is_wanted(*record) ? Handle(store, std::move(*record)).try_observe()
                                                 : std::nullopt) {
      take(std::move(*seen));
    }
  }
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
    std::optional<State> current = try_steady_state(supervisor.has_value(), state, *record);
    // A supervisor records the exit just before it hangs up.
    const auto until_hang_up = state.status == Status::exited ? short_lock_timeout : 0ms;
    if (!current && !supervisor) {
      current = try_recover(*this, *directory, state);
    } else if (!current && !wait_for(supervisor->fd(), POLLIN, until_hang_up)) {
      current = live_state(state, *record);
    }
    if (current) {
      return Observation{std::move(*record), std::move(*current)};
    }
  }
  return std::nullopt;
}

std::optional<State> Handle::try_state() const {
  auto observation = try_observe();
  return observation ? std::optional(std::move(observation->state)) : std::nullopt;
}

State Handle::running_state() const {
  State current = supervised_state();
  if (current.status == Status::restarting) {
    fail(ErrorCode::not_running, "the sandbox {} is restarting; wait until it runs",
         quote(record_.name));
  }
  return current;
}

State Handle::supervised_state() const {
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
  if (!running && needs_recovery(store_, *directory, *record)) {
    if (mode == Mode::shared) {
      lock.reset();
      return try_lock(Mode::exclusive, timeout);
    }
    // Only the record says whether a rollback has a workspace to put back.
    if (!record->damaged) {
      store_.finish_rollback(*directory, *record);
    }
    keep_workspace_path(store_, *record, true);
    const State last = directory->read_state();
    if (record->should_be_removed(last)) {
      store_.erase(*directory, *record).delete_files();
      return std::nullopt;
    }
    if (!is_stopped(last.status)) {
      record_lost_supervisor(store_, *directory, *record, last);
    }
  }
  return Locked{std::move(*directory), std::move(*lock), std::move(*record), running};
}

void Handle::fail_gone() const {
  fail(ErrorCode::not_found, "the sandbox {} has been removed", quote(record_.name));
}

void Handle::fail_not_running() const {
  if (const std::string cause = explain_early_exit(directory(), record_, state()); !cause.empty()) {
    fail(ErrorCode::not_running,
         "the sandbox {} is not running: {}; start it, or if the Entrypoint does not take the "
         "default command, set entrypoint or default_command to ''",
         quote(record_.name), cause);
  }
  fail(ErrorCode::not_running, "the sandbox {} is not running; start it first",
       quote(record_.name));
}

}  // namespace hutch::sandbox
