#include "runtime/agent/snapshots.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/privilege.hpp"
#include "base/result.hpp"
#include "base/timestamp.hpp"
#include "runtime/agent/written_files.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/layers.hpp"
#include "runtime/workspace/volume.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {
namespace {

using sandbox::snapshots_area;

[[noreturn]] void fail_snapshot_exists(const sandbox::Record& record, const std::string& name) {
  fail(ErrorCode::conflict, "the sandbox {} has a snapshot {}; remove it, or choose another name",
       quote(record.name), quote(name));
}

/// A tree that has no room for another layer is copied with all of its layers.
void copy_files_to_snapshot(const sandbox::Store& store, const sandbox::Record& record,
                            const Files& from, const Files& to) {
  workspace::Clone job = make_whole_clone_job(store, record, from, to);
  for (workspace::Clone::Tree& tree : job.trees) {
    if (!tree.layers.empty() && tree.layers.size() < workspace::max_shared_layers) {
      workspace::share_layers(tree.from, tree.to);
      tree.layers.clear();
    }
  }
  perform_as_root(job);
}

/// A rollback replaces the sandbox's own volumes, which would take another sandbox's files too.
/// Returns the locks that keep others from becoming their users.
std::vector<FileLock> exclude_borrowers(const sandbox::Store& store,
                                        const sandbox::Record& record) {
  std::vector<FileLock> locks;
  for (const spec::Mount& mount : record.mounts()) {
    if (!sandbox::is_own_volume(mount)) {
      continue;
    }
    const auto volume = workspace::Volume::open(store.directory(), mount.source);
    locks.push_back(acquire_interruptibly(open_directory(current_directory, volume.path())));
    if (volume.users(sandbox::sandbox_exists_in(store)).size() > 1) {
      fail(ErrorCode::conflict,
           "another sandbox mounts the volume on {}, which a rollback would replace; remove that "
           "one, or fork this from the snapshot",
           quote(mount.destination));
    }
  }
  return locks;
}

/// Returns false if the sandbox is running, and the rollback can be done once it has stopped.
bool try_roll_back(const sandbox::Handle& sandbox, const std::string& name) {
  const Locked locked = sandbox.lock();
  const sandbox::Record& record = locked.record;
  record.require_intact();
  const Files files = snapshot_files(locked, name);
  if (record.settings.auto_remove) {
    fail(ErrorCode::conflict,
         "the sandbox {} is removed when it stops, so it cannot be rolled back; fork it from the "
         "snapshot instead",
         quote(record.name));
  }
  // The locks are not kept through the copy, which is slow.
  exclude_borrowers(sandbox.store(), record);
  if (locked.running) {
    return false;
  }
  // For a moment both the old and the new files count against the limit.
  sandbox::disable_disk_limit(locked.directory, record);
  const workspace::Draft draft(sandbox.store().directory());
  perform_as_root(make_whole_clone_job(sandbox.store(), record, files,
                                       files_in(draft.path(), record), &record));
  draft.sync();
  // A borrower that comes later finds the rollback, and waits for it or finishes it.
  if (const auto locks = exclude_borrowers(sandbox.store(), record);
      !draft.try_publish(locked.directory.fd(), sandbox::rollback_directory)) {
    fail(ErrorCode::failed, "an earlier rollback of {} is unfinished", quote(record.name));
  }
  sandbox.store().finish_rollback(locked.directory, record);
  return true;
}

std::vector<std::string> with_top(std::vector<std::string> layers, const std::string& top) {
  if (!top.empty()) {
    layers.push_back(top);
  }
  return layers;
}

void copy_files_to_fork(const sandbox::Handle& source, const std::optional<std::string>& snapshot,
                        const sandbox::Directory& directory, const sandbox::Record& record) {
  Files own = claim_files(source.store(), directory, record);
  const std::vector<std::string> from = resources_of(source.store(), source.record());
  std::vector<workspace::Clone::Tree> resources;
  for (const std::string& to : resources_of(source.store(), record)) {
    resources.push_back({from.at(resources.size()), to, workspace::CloneMode::linked});
  }
  with_consistent_files(source, snapshot, [&](const Locked&, const Files& files) {
    workspace::share_layers(files.upper, own.upper);
    if (!own.workspace.empty()) {
      const workspace::WorkspaceFiles workspace = sandbox::workspace_files(source.store(), record);
      workspace.share_layers_of(files.workspace);
      own.workspace = workspace.top();
    }
    workspace::Clone job = make_clone_job(files, own, &record);
    job.trees.insert(job.trees.end(), resources.begin(), resources.end());
    perform_as_root(job);
  });
  ensure_directory(directory.fd(), "work", 0700);
}

SnapshotInfo add_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  const workspace::Draft draft(sandbox.store().directory());
  SnapshotInfo snapshot{name};
  with_consistent_files(sandbox, {}, [&](const Locked& locked, const Files& files) {
    if (try_status_of(current_directory, snapshot_path(locked, name))) {
      fail_snapshot_exists(locked.record, name);
    }
    snapshot.created = format_time(now_in_nanoseconds());
    copy_files_to_snapshot(sandbox.store(), locked.record, files,
                           files_in(draft.path(), locked.record));
  });
  // The sandbox need not stay frozen while the copy is synced.
  const sandbox::Record record = sandbox.current_record();
  make_shareable(sandbox.store(), record, files_in(draft.path(), record));
  replace_file(draft.fd(), created_file, snapshot.created, Durability::cached);
  draft.sync();
  if (!draft.try_publish(ensure_directory(sandbox.directory().fd(), snapshots_area, 0700), name)) {
    fail_snapshot_exists(sandbox.record(), name);
  }
  return snapshot;
}

}  // namespace

SnapshotInfo create_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  workspace::check_name(name);
  auto snapshot = guarded([&] { return add_snapshot(sandbox, name); });
  // One that has failed may have left a layer, and so may an earlier one that was killed.
  workspace::delete_unused_layers(sandbox.store().directory());
  return unwrap(std::move(snapshot));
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
    (void)snapshot_files(locked, name);
    workspace::discard(sandbox.store().directory(), snapshot_path(locked, name));
  }
  workspace::delete_discarded(sandbox.store().directory());
  workspace::delete_unused_layers(sandbox.store().directory());
}

std::vector<FileChange> diff(const sandbox::Handle& sandbox,
                             const std::optional<std::string>& snapshot) {
  std::vector<FileChange> changes;
  sandbox::read_files(sandbox, sandbox::Consistency::frozen, [&](const Locked& locked) {
    const Files now = current_files(sandbox.store(), locked);
    const Files then = snapshot ? snapshot_files(locked, *snapshot) : Files{};
    const sandbox::protocol::Location image = sandbox::locate(sandbox.store(), locked.record);
    const auto stack = [&](std::vector<std::string> layers, const std::string& top) {
      if (!top.empty()) {
        std::ranges::move(workspace::layers_below(sandbox.store().directory(), top),
                          std::back_inserter(layers));
      }
      return with_top(std::move(layers), top);
    };
    workspace::Compare job{stack(image.layers, then.upper), stack(image.layers, now.upper),
                           image.user_attributes, "", sandbox::mount_points_of(locked.record)};
    changes = perform_as_root(job).changes;
    const auto compare = [&](const std::string& before, const std::string& after,
                             const std::string& prefix) {
      job.before = stack({}, before);
      job.after = stack({}, after);
      job.user_attributes = !is_host_root();
      job.prefix = prefix;
      std::ranges::move(perform_as_root(job).changes, std::back_inserter(changes));
    };
    if (!now.workspace.empty()) {
      compare(then.workspace, now.workspace, workspace::guest_path);
    }
    // Against the image, a diff shows what a commit would hold, and that has no volumes.
    std::size_t position = 0;
    for (const spec::Mount& mount : locked.record.mounts()) {
      if (snapshot && sandbox::is_own_volume(mount)) {
        compare(then.volumes.at(position), now.volumes.at(position), mount.destination);
        ++position;
      }
    }
  });
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

sandbox::Handle fork(const sandbox::Handle& source, const std::string& name,
                     const std::optional<std::string>& snapshot) {
  sandbox::check_session_id(name);
  const sandbox::Record model = record_for_fork(source.current_record());
  const auto started = sandbox::try_run_like(
      source.store(), name, model,
      [&](const sandbox::Directory& directory, const sandbox::Record& record) {
        copy_files_to_fork(source, snapshot, directory, record);
      });
  if (!started) {
    fail_session_exists(name);
  }
  return started->handle;
}

}  // namespace hutch::agent
