#include "runtime/agent/fork.hpp"

#include "base/files.hpp"
#include "runtime/agent/snapshots.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::agent {
namespace {

using workspace::Workspace;

sandbox::Record model_for_fork(sandbox::Record record) {
  record.keep_first_settings();
  sandbox::Settings& settings = record.settings;
  settings.session.ephemeral = false;
  // The source has these ports, or will want them back.
  for (netns::Port& port : settings.ports) {
    port.host = 0;
  }
  if (settings.host_port) {
    settings.host_port->host = 0;
  }
  return record;
}

[[noreturn]] void fail_taken(const std::string& name) {
  fail(ErrorCode::conflict,
       "the session {} exists; remove it and its workspace, or choose another id", quote(name));
}

void copy_files(const sandbox::Handle& source, const std::optional<std::string>& snapshot,
                const sandbox::Directory& directory, const sandbox::Record& record) {
  const sandbox::Store& store = source.store();
  std::vector<workspace::Clone::Tree> resources;
  if (record.settings.session.agent) {
    const Workspace made = Workspace::ensure(store.directory(), record.name, record.id);
    if (made.record().creator != record.id) {
      fail_taken(record.name);
    }
    const std::string original = Workspace::path_of(store.directory().path(), source.record().name);
    for (const char* name : workspace::resource_directories) {
      resources.push_back({fmt::format("{}/{}", original, name),
                           fmt::format("{}/{}", made.path(), name), workspace::CloneMode::linked});
    }
  } else if (Workspace::try_open(store.directory(), record.name)) {
    fail_taken(record.name);
  }

  const Files own{directory.path() + "/upper", sandbox::workspace_files(store, record)};
  with_still_files(source, snapshot, [&](const sandbox::Handle::Locked&, const Files& files) {
    workspace::Clone job = files.clone_to(own, &record);
    job.trees.insert(job.trees.end(), resources.begin(), resources.end());
    perform_as_root(job);
  });
  ensure_directory(directory.fd(), "work", 0700);
}

}  // namespace

sandbox::Handle fork(const sandbox::Handle& source, const std::string& name,
                     const std::optional<std::string>& snapshot) {
  sandbox::check_session_id(name);
  const sandbox::Record model = model_for_fork(source.current_record());
  const auto started = sandbox::try_run_like(
      source.store(), name, model,
      [&](const sandbox::Directory& directory, const sandbox::Record& record) {
        copy_files(source, snapshot, directory, record);
      });
  if (!started) {
    fail_taken(name);
  }
  return started->handle;
}

}  // namespace hutch::agent
