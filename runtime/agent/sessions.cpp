#include "runtime/agent/sessions.hpp"

#include <algorithm>

#include "base/debug.hpp"
#include "base/interrupt.hpp"
#include "runtime/agent/artifacts.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch::agent {

using workspace::MemoryStore;
using workspace::Workspace;

namespace {

/// Finds the session's sandbox, after removing one that has expired or finishing its rollback.
std::optional<sandbox::Handle> find_and_recover(const sandbox::Store& store,
                                                const std::string& session_id) {
  auto sandbox = sandbox::Handle::try_find_session(store, session_id);
  if (sandbox && sandbox->try_state() && sandbox->directory().is_rolling_back()) {
    (void)sandbox->try_lock();
  }
  return sandbox && sandbox->try_state() ? sandbox : std::nullopt;
}

void recover_all(const sandbox::Store& store) {
  for (const sandbox::Handle& sandbox : sandbox::Handle::list(store)) {
    (void)sandbox.try_state();
  }
}

void find_mount(Workspace& workspace, const sandbox::Handle& sandbox) {
  const auto state = sandbox.try_state();
  workspace.set_mounted_path(state ? state->mounted_workspace : "");
}

/// A layered workspace gets its path from the mount of its running sandbox, or else from a copy.
void provide_path(const sandbox::Store& store, Workspace& workspace) {
  // This is enough for a start, or for another listing to make the copy.
  constexpr std::chrono::seconds timeout{10};
  const std::string& id = workspace.record().session_id;
  const auto sandbox = sandbox::Handle::try_find_session(store, id);
  const auto try_expose = [&] {
    find_mount(workspace, *sandbox);
    workspace.expose(timeout);
    return workspace.files().has_path();
  };
  try {
    // The lock of a sandbox that is running may be held for long, by a commit.
    if (sandbox && try_expose()) {
      return;
    }
    const auto locked =
        sandbox ? sandbox->try_lock(FileLock::Mode::exclusive, timeout) : std::nullopt;
    if (locked && locked->running) {
      return (void)try_expose();
    }
    const auto is_idle = [&] {
      return locked ? locked->directory.exists() : !store.has_session(id);
    };
    workspace.make_plain_if(is_idle, timeout);
    // Whoever kept the sandbox's lock from us may be reading the old files.
    if (is_idle()) {
      workspace.files().delete_remains();
    }
  } catch (const Error& error) {
    // Users list workspaces to free a full disk, and one that cannot be copied must not hide the
    // rest.
    throw_if_interrupted();
    HUTCH_DEBUG("the workspace of {} has no path: {}", quote(id), error.message());
  }
}

}  // namespace

std::string session_id_of(const sandbox::Store& store, const std::string& text) {
  if (Workspace::try_open(store.directory(), text) || !list_artifacts(store, text).empty()) {
    return text;
  }
  const auto record = store.try_find(text);
  return record ? record->name : text;
}

std::vector<WorkspaceInfo> list_workspaces(const sandbox::Store& store,
                                           const std::set<std::string>& session_ids) {
  recover_all(store);
  std::vector<WorkspaceInfo> found;
  for (Workspace& workspace : Workspace::list(store.directory())) {
    if (!session_ids.empty() && !session_ids.contains(workspace.record().session_id)) {
      continue;
    }
    if (!workspace.files().has_path()) {
      provide_path(store, workspace);
    }
    found.push_back(workspace.info());
  }
  return found;
}

std::vector<std::string> list_workspace_ids(const sandbox::Store& store) {
  recover_all(store);
  std::vector<std::string> ids;
  for (const Workspace& workspace : Workspace::list(store.directory())) {
    ids.push_back(workspace.record().session_id);
  }
  return ids;
}

Workspace open_workspace(const sandbox::Store& store, const std::string& session_id) {
  const auto sandbox = find_and_recover(store, session_id);
  Workspace workspace = Workspace::open(store.directory(), session_id);
  if (sandbox && workspace.files().is_layered()) {
    find_mount(workspace, *sandbox);
  }
  return workspace;
}

std::string upload(const sandbox::Store& store, const std::string& session_id,
                   const std::string& host_path) {
  const workspace::Resource resource = workspace::parse_upload(host_path);
  open_workspace(store, session_id).upload(resource);
  return fmt::format("{}/upload/{}", workspace::guest_path, resource.name);
}

void remove_workspace(const sandbox::Store& store, const std::string& session_id, bool force,
                      std::chrono::milliseconds timeout) {
  const auto sandbox = find_and_recover(store, session_id);
  if (sandbox && force) {
    // Its supervisor need not copy the files to a path that is about to go.
    if (const auto workspace = Workspace::try_open(store.directory(), session_id)) {
      workspace->files().withdraw();
    }
    sandbox->remove(true, timeout);
  }
  const auto is_unused = [&](const Workspace& /*workspace*/) {
    if (store.has_session(session_id)) {
      fail(ErrorCode::conflict, "the session {} has a sandbox; remove that first, or pass -f",
           quote(session_id));
    }
    return true;
  };
  if (!Workspace::remove_if(store.directory(), session_id, is_unused) && !(sandbox && force)) {
    fail(ErrorCode::not_found, "there is no session {} with a workspace; see 'hutch workspace ls'",
         quote(session_id));
  }
}

MemoryStore open_memory_store(const sandbox::Store& store, const std::string& name) {
  MemoryStore memory(store.directory(), name);
  memory.revise([&](const workspace::MemoryWriter& writer) {
    return sandbox::is_live(store, writer.container_id);
  });
  return memory;
}

void remove_memory_store(const sandbox::Store& store, const std::string& name) {
  recover_all(store);
  // A new sandbox is recorded before it takes this lock, so we must not wait for a sandbox's lock.
  MemoryStore memory(store.directory(), name);
  memory.lock();
  for (const sandbox::Record& record : store.read_records()) {
    record.require_intact();  // It may bind any store.
    if (std::ranges::count(record.settings.session.resources.memory_stores, name,
                           &workspace::MemoryBinding::name) > 0) {
      fail(ErrorCode::conflict, "the sandbox {} binds the memory store {}; remove it first",
           quote(record.name), quote(name));
    }
  }
  // A session must not be bound to a later store that happens to have the same name.
  for (Workspace& workspace : Workspace::list(store.directory())) {
    auto bindings = workspace.record().memory_stores;
    std::erase_if(bindings, [&](const auto& binding) { return binding.name == name; });
    workspace.bind(bindings);
  }
  std::move(memory).remove();
}

}  // namespace hutch::agent
