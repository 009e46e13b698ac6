#pragma once

#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/workspace.hpp"

// Work on workspaces and memory stores that must take account of the sandboxes that use them.
namespace hutch::agent {

/// `text` itself, unless it is no session's id but that of a container, or a prefix of one.
std::string session_id_of(const sandbox::Store& store, const std::string& text);

std::vector<WorkspaceInfo> list_workspaces(const sandbox::Store& store);
/// First clears up after a command that was killed.
workspace::Workspace open_workspace(const sandbox::Store& store, const std::string& session_id);

/// Attaches a file or tree of the host. Returns its path in the sandbox.
std::string upload(const sandbox::Store& store, const std::string& session_id,
                   const std::string& host_path);

/// With `force`, its sandbox goes too, and it need not have a workspace. Without, it must have no
/// sandbox.
void remove_workspace(const sandbox::Store& store, const std::string& session_id, bool force,
                      std::chrono::milliseconds grace = {});

/// With its history up to date.
workspace::MemoryStore open_memory_store(const sandbox::Store& store, const std::string& name);
void remove_memory_store(const sandbox::Store& store, const std::string& name);

}  // namespace hutch::agent
