#pragma once

#include <set>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/workspace.hpp"

// The operations on workspaces and memory stores that depend on the sandboxes that use them.
namespace hutch::agent {

/// If `text` is a container id or a prefix of one, returns that sandbox's session id. Otherwise, or
/// if a session has that very id, returns `text`.
std::string session_id_of(const sandbox::Store& store, const std::string& text);

/// Without `session_ids`, it lists all.
std::vector<WorkspaceInfo> list_workspaces(const sandbox::Store& store,
                                           const std::set<std::string>& session_ids);
std::vector<std::string> list_workspace_ids(const sandbox::Store& store);
/// First cleans up after a command that was killed.
workspace::Workspace open_workspace(const sandbox::Store& store, const std::string& session_id);

/// Attaches a file or tree of the host. Returns its path in the sandbox.
std::string upload(const sandbox::Store& store, const std::string& session_id,
                   const std::string& host_path);

/// With `force`, this also removes the session's sandbox, and there need not be a workspace.
/// Without it, a session that has a sandbox is refused.
void remove_workspace(const sandbox::Store& store, const std::string& session_id, bool force,
                      std::chrono::milliseconds timeout = {});

/// Brings the store's history up to date first.
workspace::MemoryStore open_memory_store(const sandbox::Store& store, const std::string& name);
void remove_memory_store(const sandbox::Store& store, const std::string& name);

}  // namespace hutch::agent
