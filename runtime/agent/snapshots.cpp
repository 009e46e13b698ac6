#include "runtime/agent/snapshots.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/client/changes.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/rollback.hpp"
#include "runtime/workspace/draft.hpp"

namespace hutch::agent {
namespace {

using Locked = sandbox::Handle::Locked;

constexpr const char* snapshots_area = "snapshots";
constexpr const char* created_file = "created";

Files files_in(const std::string& directory, const sandbox::Record& record) {
  return {directory + "/upper", record.settings.session.agent ? directory + "/files" : ""};
}

std::string snapshot_path(const Locked& sandbox, const std::string& name) {
  workspace::check_name(name);
  return fmt::format("{}/{}/{}", sandbox.directory.path(), snapshots_area, name);
}

[[noreturn]] void fail_taken(const sandbox::Record& record, const std::string& name) {
  fail(ErrorCode::conflict, "the sandbox {} has a snapshot {}; remove it, or choose another name",
       quote(record.name), quote(name));
}

/// False if the sandbox is running, and must only be stopped for this to work.
bool try_roll_back(const sandbox::Handle& sandbox, const std::string& name) {
  const Locked locked = sandbox.lock();
  const sandbox::Record& record = locked.record;
  record.require_intact();
  const Files files = Files::of_snapshot(locked, name);
  if (record.settings.auto_remove) {
    fail(ErrorCode::conflict,
         "the sandbox {} is removed when it stops, so it cannot be rolled back; fork it from the "
         "snapshot instead",
         quote(record.name));
  }
  if (locked.running) {
    return false;
  }
  // For a moment, both the old files and the new count.
  sandbox::disable_disk_limit(locked.directory, record);
  const workspace::Draft draft(sandbox.store().directory());
  perform_as_root(files.clone_to(files_in(draft.path(), record), &record));
  draft.sync();
  if (!draft.try_publish(locked.directory.fd(), sandbox::rollback_directory)) {
    fail(ErrorCode::failed, "an earlier rollback of {} is unfinished", quote(record.name));
  }
  sandbox::finish_rollback(sandbox.store(), locked.directory, record);
  return true;
}

}  // namespace

Files Files::of(const sandbox::Store& store, const Locked& sandbox) {
  const sandbox::Record& record = sandbox.record;
  record.require_intact();
  return {sandbox.directory.path() + "/upper",
          record.settings.session.agent ? sandbox::workspace_files(store, record) : ""};
}

Files Files::of_snapshot(const Locked& sandbox, const std::string& name) {
  const std::string path = snapshot_path(sandbox, name);
  if (!try_status_of(current_directory, path)) {
    fail(ErrorCode::not_found, "the sandbox {} has no snapshot {}; see 'hutch snapshot ls'",
         quote(sandbox.record.name), quote(name));
  }
  return files_in(path, sandbox.record);
}

workspace::Clone Files::clone_to(const Files& to, const sandbox::Record* owner) const {
  workspace::Clone job{{{upper, to.upper}}};
  if (!workspace.empty()) {
    job.trees.push_back({workspace, to.workspace});
  }
  for (const workspace::Clone::Tree& tree : job.trees) {
    const Fd directory = ensure_directory(current_directory, tree.to, 0700);
    if (owner != nullptr) {
      sandbox::join_disk_limit(*owner, directory);
    }
  }
  return job;
}

void with_still_files(const sandbox::Handle& sandbox, const std::optional<std::string>& snapshot,
                      const FilesReader& read) {
  const auto stillness = snapshot ? sandbox::Stillness::none : sandbox::Stillness::frozen;
  sandbox::read_files(sandbox, stillness, [&](const Locked& locked) {
    if (snapshot) {
      return read(locked, Files::of_snapshot(locked, *snapshot));
    }
    sandbox::require_frozen(locked);
    read(locked, Files::of(sandbox.store(), locked));
  });
}

SnapshotInfo create_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  workspace::check_name(name);
  const workspace::Draft draft(sandbox.store().directory());
  SnapshotInfo snapshot{name};
  with_still_files(sandbox, {}, [&](const Locked& locked, const Files& files) {
    if (try_status_of(current_directory, snapshot_path(locked, name))) {
      fail_taken(locked.record, name);
    }
    snapshot.created = format_time(now_in_nanoseconds());
    perform_as_root(files.clone_to(files_in(draft.path(), locked.record), nullptr));
  });
  // The sandbox need not stay frozen for the disk.
  replace_file(draft.fd(), created_file, snapshot.created, Durability::cached);
  draft.sync();
  if (!draft.try_publish(ensure_directory(sandbox.directory().fd(), snapshots_area, 0700), name)) {
    fail_taken(sandbox.record(), name);
  }
  return snapshot;
}

std::vector<SnapshotInfo> list_snapshots(const sandbox::Handle& sandbox) {
  std::vector<SnapshotInfo> snapshots;
  for (const auto& [name, created] :
       workspace::read_from_each(sandbox.directory().fd(), snapshots_area, created_file)) {
    snapshots.push_back({name, created});
  }
  std::ranges::stable_sort(snapshots, {}, &SnapshotInfo::created);
  return snapshots;
}

void restore_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  bool was_running = false;
  try {
    while (!try_roll_back(sandbox, name)) {
      was_running = true;
      sandbox.stop({});
    }
  } catch (const Error& error) {
    throw was_running ? with_advice(error, "the sandbox is stopped, and 'hutch start' starts it")
                      : error;
  }
  if (was_running) {
    sandbox::start(sandbox);
  }
}

void remove_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  {
    const Locked locked = sandbox.lock();
    (void)Files::of_snapshot(locked, name);
    workspace::discard(sandbox.store().directory(), snapshot_path(locked, name));
  }
  workspace::delete_discarded(sandbox.store().directory());
}

}  // namespace hutch::agent
