#include "runtime/agent/sessions.hpp"

#include <algorithm>

#include "runtime/agent/artifacts.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/rollback.hpp"

namespace hutch::agent {

using workspace::MemoryStore;
using workspace::Workspace;

namespace {

/// Removes a sandbox that is due to go, and lets a rollback of its workspace finish.
std::optional<sandbox::Handle> find_settled(const sandbox::Store& store,
                                            const std::string& session_id) {
  auto sandbox = sandbox::Handle::try_find_session(store, session_id);
  if (sandbox && sandbox->try_state() && sandbox::is_rolling_back(sandbox->directory())) {
    (void)sandbox->try_lock();
  }
  return sandbox && sandbox->try_state() ? sandbox : std::nullopt;
}

void settle_all(const sandbox::Store& store) {
  for (const sandbox::Handle& sandbox : sandbox::Handle::list(store)) {
    (void)sandbox.try_state();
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

std::vector<WorkspaceInfo> list_workspaces(const sandbox::Store& store) {
  settle_all(store);
  std::vector<WorkspaceInfo> found;
  for (const Workspace& workspace : Workspace::list(store.directory())) {
    found.push_back(workspace.info());
  }
  return found;
}

Workspace open_workspace(const sandbox::Store& store, const std::string& session_id) {
  (void)find_settled(store, session_id);
  return Workspace::open(store.directory(), session_id);
}

std::string upload(const sandbox::Store& store, const std::string& session_id,
                   const std::string& host_path) {
  const workspace::Resource resource = workspace::parse_upload(host_path);
  open_workspace(store, session_id).upload(resource);
  return fmt::format("{}/upload/{}", workspace::guest_path, resource.name);
}

void remove_workspace(const sandbox::Store& store, const std::string& session_id, bool force,
                      std::chrono::milliseconds grace) {
  const auto sandbox = find_settled(store, session_id);
  if (sandbox && force) {
    sandbox->remove(true, grace);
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
  settle_all(store);
  // A new sandbox is recorded before it asks for this lock. Its own may not be waited for here.
  MemoryStore memory(store.directory(), name);
  memory.lock();
  for (const std::string& id : store.ids()) {
    const auto directory = store.try_open(id);
    const auto record = directory ? directory->try_read_record() : std::nullopt;
    if (record) {
      record->require_intact();  // It may bind any store.
    }
    if (record && std::ranges::count(record->settings.session.resources.memory_stores, name,
                                     &workspace::MemoryBinding::name) > 0) {
      fail(ErrorCode::conflict, "the sandbox {} binds the memory store {}; remove it first",
           quote(record->name), quote(name));
    }
  }
  // A later store of this name is another store, which no session gets without asking.
  for (Workspace& workspace : Workspace::list(store.directory())) {
    auto bindings = workspace.record().memory_stores;
    std::erase_if(bindings, [&](const auto& binding) { return binding.name == name; });
    workspace.bind(bindings);
  }
  std::move(memory).remove();
}

}  // namespace hutch::agent
