#include "runtime/agent/written_files.hpp"

#include "base/files.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/shared_layers.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/layers.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {

using sandbox::snapshots_area;
using workspace::Workspace;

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

Files current_files(const sandbox::Store& store, const Locked& sandbox) {
  const sandbox::Record& record = sandbox.record;
  record.require_intact();
  return {sandbox.directory.path() + "/upper",
          record.settings.session.agent ? sandbox::workspace_files(store, record).top() : "",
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

workspace::Clone make_whole_clone_job(const sandbox::Store& store, const sandbox::Record& record,
                                      const Files& from, const Files& to,
                                      const sandbox::Record* owner) {
  workspace::Clone job = make_clone_job(from, to, owner);
  job.trees.front() = sandbox::plan_whole_upper(store, record, from.upper, to.upper);
  if (!from.workspace.empty()) {
    job.trees.at(1).layers = workspace::layers_below(store.directory(), from.workspace);
  }
  return job;
}

void make_shareable(const sandbox::Store& store, const sandbox::Record& record,
                    const Files& snapshot) {
  using workspace::TreeKind;
  // A quota counts a file for one sandbox only. An overlay with `user.` attributes has no
  // redirects, so a fork could not rename the directories of a layer.
  if (!record.settings.session.disk_limit && !sandbox::locate(store, record).user_attributes) {
    move_to_new_layer(store.directory(), snapshot.upper, TreeKind::overlay);
  }
  if (!snapshot.workspace.empty() && sandbox::may_have_layered_workspace(record)) {
    const bool is_layered = workspace::lies_on_layers(snapshot.workspace);
    move_to_new_layer(store.directory(), snapshot.workspace,
                      is_layered ? TreeKind::overlay : TreeKind::plain);
  }
}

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

void fail_session_exists(const std::string& name) {
  fail(ErrorCode::conflict,
       "the session {} exists; remove it and its workspace, or choose another id", quote(name));
}

Files claim_files(const sandbox::Store& store, const sandbox::Directory& directory,
                  const sandbox::Record& record) {
  const bool is_agent = record.settings.session.agent;
  if (is_agent ? Workspace::ensure(store.directory(), record.name, record.id).record().creator !=
                     record.id
               : Workspace::try_open(store.directory(), record.name).has_value()) {
    fail_session_exists(record.name);
  }
  return {directory.path() + "/upper",
          is_agent ? sandbox::workspace_files(store, record).top() : "",
          sandbox::own_volume_paths(store, record)};
}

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

}  // namespace hutch::agent
