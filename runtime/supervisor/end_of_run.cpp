#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/supervisor/supervisor.hpp"
#include "runtime/supervisor/syncs.hpp"

// Tears a run down, and after the last one saves the sandbox's files and records its exit.
namespace hutch::sandbox {
namespace {

constexpr std::chrono::seconds drain_timeout{30};

}  // namespace

void Supervisor::end_run(int init_status) {
  health_monitor_.reset();
  std::vector<netns::Port> ports = std::move(state_.ports);
  state_ = state_after_run(state_, container_->exit_status(init_status));
  state_.ports = std::move(ports);
  state_.mounted_workspace = workspace_ ? workspace_->path() : "";
  state_.oom_kills = cgroup::count_oom_kills(record_.cgroups);
  HUTCH_DEBUG("the sandbox has ended with status {}", state_.exit.code);
  tear_down(container_->was_killed());
  HUTCH_DEBUG("removed its cgroups and namespaces");
  if (state_.oom_kills > 0) {
    note_event("oom");
  }
  is_die_event_due_ = true;
  restart_or_finish();
}

void Supervisor::tear_down(bool was_killed) {
  kill_timers_.clear();
  health_monitor_.reset();
  std::ranges::for_each(streams_, &Streams::finish);
  std::ranges::for_each(connections_, &Connection::end_commands);
  shells_.end_all();
  // A copy would keep the writable layer mounted, and the next start must have it alone.
  copiers_.kill_all();
  queued_copies_.clear();
  reclaimer_.reset();
  freezer_.reset();
  jobs_.end_all();
  forwarder_->stop(was_killed ? std::chrono::seconds(0) : drain_timeout);
  if (egress_) {
    egress_->close(was_killed);
  }
  if (container_) {
    reaper_.forget(container_->pid());
  }
  memberships_.leave_all();
  network_.reset();
  container_.reset();
  if (overlay_) {
    overlay_->forget_files();
  }
  ids_.reset();
}

void Supervisor::finish() {
  // Between two runs, the ports were taken for the next.
  if (state_.status == Status::restarting) {
    forwarder_->stop({});
  }
  const bool restarts = stop_ && stop_->restarts;
  state_.status = Status::exited;
  state_.supervisor_pid = 0;
  state_.ports.clear();
  state_.stopped_on_request = stop_ && !restarts && !stop_->by_host;
  if (restarts) {
    state_.restarted_in_boot = current_boot_id();
  }
  owner_watch_.reset();
  expiry_timer_.reset();
  idle_timer_.reset();
  const ExitErrors errors = record_exit();
  HUTCH_DEBUG("recorded its exit");

  std::vector<Channel> removers;
  for (Connection& connection : connections_) {
    if (connection.awaits_exit) {
      const bool only_sync = connection.is_attached || !errors.of_sync.empty();
      connection.send(
          protocol::Exited{state_.exit, restarts, only_sync ? errors.of_sync : errors.of_stop});
    }
    if (overlay_ && connection.removes && connection.connected()) {
      removers.push_back(connection.hand_over());
    }
    connection.hang_up();
  }
  release_overlay(removers);
}

void Supervisor::release_overlay(std::span<const Channel> removers) {
  if (overlay_) {
    std::move(*overlay_).release(removers);
    overlay_.reset();
  }
}

void Supervisor::sync_files() const {
  if (synced_paths_.all().empty()) {
    return;
  }
  const bool removes_itself = record_.should_be_removed(state_);
  const bool is_removed = removes_itself || (stop_ && stop_->removes);
  if (!is_removed && !synced_paths_.writable_layer.empty()) {
    sync_changes(synced_paths_.all(), record_.created);
    return sync_logs(directory_.fd());
  }
  std::set<std::string> kept = synced_paths_.mounted;
  if (removes_itself || (is_removed && stop_->removes_volumes)) {
    for (const std::string& path : removable_volume_paths(store_, record_)) {
      kept.erase(path);
    }
  }
  sync_changes(kept, record_.created);
}

void Supervisor::note_end_of_run() {
  if (std::exchange(is_die_event_due_, false)) {
    note_event("die", {{"exitCode", std::to_string(state_.exit.code)}});
  }
  if (stop_ && stop_->signal != SIGKILL) {
    note_event("stop");
  }
}

Supervisor::ExitErrors Supervisor::record_exit() {
  try {
    update_memory_history(store_, record_, MemoryWrites::end);
  } catch (const std::exception&) {
    // The next update of those stores finds the same changes.
  }
  const auto note_error = [this](const std::string& text) {
    state_.error += (state_.error.empty() ? "" : "; ") + text;
  };
  ExitErrors errors;
  if (const Result<void> synced = guarded([this] { sync_files(); }); !synced) {
    errors.of_sync = printable(with_context("what it wrote may be lost", synced.error()).message());
    note_error(errors.of_sync);
  }
  if (workspace_) {
    workspace_.reset();
    state_.mounted_workspace.clear();
    const auto lock = FileLock::try_acquire(directory_.fd(), FileLock::Mode::exclusive);
    if (const auto error = keep_workspace_path(store_, record_, lock.has_value())) {
      const std::string text = printable(
          with_context("its workspace's path is missing until the next 'hutch workspace ls'",
                       *error)
              .message());
      note_error(text);
      // No file is lost, so a removal or a restart goes on.
      if (stop_ && !stop_->removes && !stop_->restarts) {
        errors.of_stop = text;
      }
    }
  }
  // While we listen, only we write these files, so no client's lock can delay this.
  std::optional<RemovedFiles> remains;
  try {
    if (record_.should_be_removed(state_)) {
      note_end_of_run();
      removed_blocks_ = store_.hold_blocks(directory_, record_);
      remains = store_.erase(directory_, record_);
    } else {
      directory_.write_state(
          state_, must_stay_stopped(record_, state_) ? Durability::synced : Durability::cached);
      note_end_of_run();
    }
  } catch (const std::exception&) {
    // Waiting clients still get the status, and the next command cleans up.
    if (must_stay_stopped(record_, state_) && !stop_->removes) {
      errors.of_stop =
          printable(with_context("it may start again at boot", current_error()).message());
    }
  }
  listener_watch_.reset();
  listener_.reset();
  // Clients that only watch for our end must not wait for the files to be deleted.
  for (Connection& connection : connections_) {
    if (!connection.awaits_exit) {
      connection.hang_up();
    }
  }
  try {
    if (remains) {
      remains->delete_files();
    }
  } catch (const std::exception&) {
    // The next listing of the store deletes the rest.
  }
  return errors;
}

}  // namespace hutch::sandbox
