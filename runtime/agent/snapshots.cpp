#include "runtime/agent/snapshots.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/sync_tree.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {
namespace {

using Locked = sandbox::Handle::Locked;
using workspace::Workspace;

constexpr const char* snapshots_area = "snapshots";
constexpr const char* created_file = "created";

/// What a sandbox has written: its writable layer, a workspace if it is an agent's, and its own
/// volumes.
struct Files {
  std::string upper;
  std::string workspace;
  std::vector<std::string> volumes;
};

Files files_in(const std::string& directory, const sandbox::Record& record) {
  Files files{directory + "/upper", record.settings.session.agent ? directory + "/files" : ""};
  for (const spec::Mount& mount : record.mounts()) {
    if (sandbox::is_own_volume(mount)) {
      files.volumes.push_back(directory + "/" + sandbox::kept_volume_name(files.volumes.size()));
    }
  }
  return files;
}

std::string snapshot_path(const Locked& sandbox, const std::string& name) {
  workspace::check_name(name);
  return fmt::format("{}/{}/{}", sandbox.directory.path(), snapshots_area, name);
}

[[noreturn]] void fail_snapshot_exists(const sandbox::Record& record, const std::string& name) {
  fail(ErrorCode::conflict, "the sandbox {} has a snapshot {}; remove it, or choose another name",
       quote(record.name), quote(name));
}

Files current_files(const sandbox::Store& store, const Locked& sandbox) {
  const sandbox::Record& record = sandbox.record;
  record.require_intact();
  return {sandbox.directory.path() + "/upper",
          record.settings.session.agent ? sandbox::workspace_files(store, record) : "",
          sandbox::own_volume_paths(store, record)};
}

Files snapshot_files(const Locked& sandbox, const std::string& name) {
  const std::string path = snapshot_path(sandbox, name);
  if (!try_status_of(current_directory, path)) {
    fail(ErrorCode::not_found, "the sandbox {} has no snapshot {}; see 'hutch snapshot ls'",
         quote(sandbox.record.name), quote(name));
  }
  return files_in(path, sandbox.record);
}

/// Creates the directories of `to`, under the disk limit of `owner` unless that is null.
workspace::Clone make_clone_job(const Files& from, const Files& to, const sandbox::Record* owner) {
  workspace::Clone job{{{from.upper, to.upper}}};
  if (!from.workspace.empty()) {
    job.trees.push_back({from.workspace, to.workspace});
  }
  for (std::size_t position = 0; position < from.volumes.size(); ++position) {
    job.trees.push_back({from.volumes[position], to.volumes.at(position)});
  }
  for (const workspace::Clone::Tree& tree : job.trees) {
    const Fd directory = ensure_directory(current_directory, tree.to, 0700);
    if (owner != nullptr) {
      sandbox::join_disk_limit(*owner, directory);
    }
  }
  return job;
}

/// Calls `read` with a snapshot's files, or else with the sandbox's own while it is frozen.
void with_consistent_files(const sandbox::Handle& sandbox,
                           const std::optional<std::string>& snapshot,
                           const std::function<void(const Locked&, const Files&)>& read) {
  const auto consistency = snapshot ? sandbox::Consistency::none : sandbox::Consistency::frozen;
  sandbox::read_files(sandbox, consistency, [&](const Locked& locked) {
    if (snapshot) {
      return read(locked, snapshot_files(locked, *snapshot));
    }
    sandbox::require_frozen(locked);
    read(locked, current_files(sandbox.store(), locked));
  });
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
  perform_as_root(make_clone_job(files, files_in(draft.path(), record), &record));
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

sandbox::Record record_for_fork(sandbox::Record record) {
  // Two databases on one directory would destroy it, and a private copy would hide shared results.
  if (const spec::Mount* shared =
          sandbox::find_shared_volume(record.mounts(), sandbox::mount_option::fork_share)) {
    fail(ErrorCode::conflict,
         "a fork would write to the volume {} too; create the source with an anonymous or a "
         "read-only volume, or allow it with --mount ...,fork=share",
         quote(shared->source));
  }
  record.keep_first_settings();
  sandbox::Settings& settings = record.settings;
  settings.session.ephemeral = false;
  prepare_for_fork(settings.networking);
  // The source uses these host ports, or will when it starts again. A range has others.
  for (netns::Port& port : settings.ports) {
    port.host = port.last_host != 0 ? port.host : 0;
  }
  if (settings.host_port) {
    settings.host_port->host = 0;
  }
  return record;
}

[[noreturn]] void fail_session_exists(const std::string& name) {
  fail(ErrorCode::conflict,
       "the session {} exists; remove it and its workspace, or choose another id", quote(name));
}

/// Gives a new sandbox its workspace, if it is to have one, and returns where its files go.
Files claim_files(const sandbox::Store& store, const sandbox::Directory& directory,
                  const sandbox::Record& record) {
  const bool is_agent = record.settings.session.agent;
  if (is_agent ? Workspace::ensure(store.directory(), record.name, record.id).record().creator !=
                     record.id
               : Workspace::try_open(store.directory(), record.name).has_value()) {
    fail_session_exists(record.name);
  }
  return {directory.path() + "/upper", is_agent ? sandbox::workspace_files(store, record) : "",
          sandbox::own_volume_paths(store, record)};
}

/// Where its uploads, skills and plugins are.
std::vector<std::string> resources_of(const sandbox::Store& store, const sandbox::Record& record) {
  std::vector<std::string> paths;
  if (record.settings.session.agent) {
    const std::string top = Workspace::path_of(store.directory().path(), record.name);
    for (const char* name : workspace::resource_directories) {
      paths.push_back(fmt::format("{}/{}", top, name));
    }
  }
  return paths;
}

void copy_files_to_fork(const sandbox::Handle& source, const std::optional<std::string>& snapshot,
                        const sandbox::Directory& directory, const sandbox::Record& record) {
  const Files own = claim_files(source.store(), directory, record);
  const std::vector<std::string> from = resources_of(source.store(), source.record());
  std::vector<workspace::Clone::Tree> resources;
  for (const std::string& to : resources_of(source.store(), record)) {
    resources.push_back({from.at(resources.size()), to, workspace::CloneMode::linked});
  }
  with_consistent_files(source, snapshot, [&](const Locked&, const Files& files) {
    workspace::Clone job = make_clone_job(files, own, &record);
    job.trees.insert(job.trees.end(), resources.begin(), resources.end());
    perform_as_root(job);
  });
  ensure_directory(directory.fd(), "work", 0700);
}

/// Begins a sandbox that goes to another host. Its record follows, and then its trees.
struct Parcel {
  std::uint32_t record_size = 0;
  std::uint16_t is_fork = 0;
  /// overlayfs keeps its marks in other xattrs for root than for a user.
  std::uint16_t is_roots = 0;
};

std::vector<std::string> trees_of(const Files& files) {
  std::vector<std::string> trees = with_top({files.upper}, files.workspace);
  trees.insert(trees.end(), files.volumes.begin(), files.volumes.end());
  return trees;
}

/// Adds the trees that are under no disk limit. A fork has none of its source's snapshots.
void add_other_trees(std::vector<std::string>& trees, const sandbox::Store& store,
                     const sandbox::Directory& directory, const sandbox::Record& record,
                     bool is_fork) {
  std::ranges::move(resources_of(store, record), std::back_inserter(trees));
  if (!is_fork) {
    ensure_directory(directory.fd(), snapshots_area, 0700);
    trees.push_back(fmt::format("{}/{}", directory.path(), snapshots_area));
  }
}

void require_portable(const sandbox::Record& record) {
  const sandbox::Settings& settings = record.settings;
  const auto refuse_if = [&](bool condition, std::string_view what) {
    if (condition) {
      fail(ErrorCode::unsupported, "the sandbox {} cannot go to another host, since it uses {}",
           quote(record.name), what);
    }
  };
  for (const spec::Mount& mount : record.mounts()) {
    refuse_if(mount.type == "volume" && !sandbox::is_own_volume(mount), "a shared volume");
  }
  refuse_if(!settings.session.resources.memory_stores.empty(), "a memory store");
  refuse_if(sandbox::is_network_member(settings), "a shared network");
  refuse_if(!settings.namespaces.shared.empty() || !sandbox::network_lender_of(settings).empty(),
            "a namespace of another sandbox");
}

void send_parcel(const sandbox::Store& store, const Locked& source, const Files& files,
                 const sandbox::Record& record, bool is_fork, BorrowedFd socket) {
  require_portable(record);
  const std::string json = encode(record);
  const Parcel parcel{static_cast<std::uint32_t>(json.size()), static_cast<std::uint16_t>(is_fork),
                      static_cast<std::uint16_t>(is_host_root())};
  send_all(socket, {reinterpret_cast<const char*>(&parcel), sizeof parcel});
  send_all(socket, json);
  workspace::Pack job{trees_of(files)};
  add_other_trees(job.directories, store, source.directory, source.record, is_fork);
  perform_as_root(job, socket);
}

void receive_exactly(BorrowedFd socket, std::span<char> buffer) {
  while (!buffer.empty()) {
    const std::size_t count = read_some(socket, buffer);
    if (count == 0) {
      throw Error(ErrorCode::failed, "the other host stopped early", EPIPE);
    }
    buffer = buffer.subspan(count);
  }
}

}  // namespace

SnapshotInfo create_snapshot(const sandbox::Handle& sandbox, const std::string& name) {
  workspace::check_name(name);
  const workspace::Draft draft(sandbox.store().directory());
  SnapshotInfo snapshot{name};
  with_consistent_files(sandbox, {}, [&](const Locked& locked, const Files& files) {
    if (try_status_of(current_directory, snapshot_path(locked, name))) {
      fail_snapshot_exists(locked.record, name);
    }
    snapshot.created = format_time(now_in_nanoseconds());
    perform_as_root(make_clone_job(files, files_in(draft.path(), locked.record), nullptr));
  });
  // The sandbox need not stay frozen while the copy is synced.
  replace_file(draft.fd(), created_file, snapshot.created, Durability::cached);
  draft.sync();
  if (!draft.try_publish(ensure_directory(sandbox.directory().fd(), snapshots_area, 0700), name)) {
    fail_snapshot_exists(sandbox.record(), name);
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
    (void)snapshot_files(locked, name);
    workspace::discard(sandbox.store().directory(), snapshot_path(locked, name));
  }
  workspace::delete_discarded(sandbox.store().directory());
}

std::vector<FileChange> diff(const sandbox::Handle& sandbox,
                             const std::optional<std::string>& snapshot) {
  std::vector<FileChange> changes;
  sandbox::read_files(sandbox, sandbox::Consistency::frozen, [&](const Locked& locked) {
    const Files now = current_files(sandbox.store(), locked);
    const Files then = snapshot ? snapshot_files(locked, *snapshot) : Files{};
    const sandbox::protocol::Location image = sandbox::locate(sandbox.store(), locked.record);
    workspace::Compare job{with_top(image.layers, then.upper), with_top(image.layers, now.upper),
                           image.user_attributes, "", sandbox::mount_points_of(locked.record)};
    changes = perform_as_root(job).changes;
    const auto compare = [&](const std::string& before, const std::string& after,
                             const std::string& prefix) {
      job.before = with_top({}, before);
      job.after = {after};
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

void send_whole(const sandbox::Handle& sandbox, BorrowedFd socket) {
  sandbox::read_files(sandbox, sandbox::Consistency::no_copies_in, [&](const Locked& locked) {
    if (locked.running) {
      fail(ErrorCode::conflict, "the sandbox {} is running; stop it first",
           quote(locked.record.name));
    }
    const Files files = current_files(sandbox.store(), locked);
    send_parcel(sandbox.store(), locked, files, locked.record, false, socket);
  });
}

void send_fork(const sandbox::Handle& source, const std::string& name,
               const std::optional<std::string>& snapshot, BorrowedFd socket) {
  sandbox::check_session_id(name);
  sandbox::Record model = record_for_fork(source.current_record());
  model.name = name;
  with_consistent_files(source, snapshot, [&](const Locked& locked, const Files& files) {
    send_parcel(source.store(), locked, files, model, true, socket);
  });
}

sandbox::Handle receive(const sandbox::Store& store, const std::vector<std::string>& image_stores,
                        BorrowedFd socket) {
  Parcel parcel;
  receive_exactly(socket, {reinterpret_cast<char*>(&parcel), sizeof parcel});
  if (parcel.record_size > default_file_limit) {
    fail(ErrorCode::invalid_argument, "what the other host sent is not a sandbox");
  }
  if ((parcel.is_roots != 0) != is_host_root()) {
    fail(ErrorCode::unsupported, "a sandbox cannot go between root's store and a rootless one");
  }
  std::string json(parcel.record_size, '\0');
  receive_exactly(socket, json);
  sandbox::Record model = sandbox::decode_record(json);
  sandbox::check_session_id(model.name);
  model.image_stores = image_stores;
  const bool is_fork = parcel.is_fork != 0;
  const auto unpack = [&](const sandbox::Directory& directory, const sandbox::Record& record) {
    workspace::Pack job{trees_of(claim_files(store, directory, record)), true};
    for (const std::string& tree : job.directories) {
      sandbox::join_disk_limit(record, ensure_directory(current_directory, tree, 0700));
    }
    add_other_trees(job.directories, store, directory, record, is_fork);
    perform_as_root(job, socket);
    ensure_directory(directory.fd(), "work", 0700);
    // The sender of a whole sandbox is about to delete the only other copy.
    if (!is_fork) {
      for (const std::string& tree : job.directories) {
        sync_tree(open_directory(current_directory, tree));
        check(::fsync(open_directory(current_directory, tree + "/..").get()), "sync the store");
      }
    }
  };
  const auto adopted = sandbox::try_adopt(store, model, is_fork, unpack);
  if (!adopted) {
    fail_session_exists(model.name);
  }
  return *adopted;
}

}  // namespace hutch::agent
