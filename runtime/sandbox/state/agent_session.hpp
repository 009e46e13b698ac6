#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/workspace_files.hpp"

// Connects a sandbox to what its session keeps: the workspace, its resources and the memory stores.
namespace hutch::sandbox {

/// Adds to `settings` what the session `name` has kept. An empty `name` means a new session.
Settings join_session(const Store& store, const std::string& name, Settings settings);

/// Call it before each start, under the sandbox's lock. `is_new` also copies the uploads again.
void prepare_session(const Store& store, const Record& record, bool is_new);

/// Returns the mounts in the order to make them, or none if the sandbox is not an agent's.
std::vector<spec::Mount> session_mounts(const std::string& store_path, const Record& record);

/// What the sandbox sees as /mnt/agents.
workspace::WorkspaceFiles workspace_files(const Store& store, const Record& record);
/// Whether it and the host could do in a layered workspace all that they can in a plain one.
bool may_have_layered_workspace(const Record& record);
/// Call it once the sandbox has ended. If the path of its layered workspace was given out, the
/// mount there gives way to a copy. Without the sandbox's exclusive lock, the old files stay for
/// whoever is reading them. Returns why the path is missing, if the copy failed.
std::optional<Error> keep_workspace_path(const Store& store, const Record& record, bool holds_lock);

/// Deletes the workspace, if it was made for this sandbox.
void discard_own_workspace(const Store& store, const Record& record);

enum class MemoryWrites { begin, end };
/// Records the changes in the memory stores that a sandbox may write to. After `begin`, further
/// changes are attributed to this sandbox.
void update_memory_history(const Store& store, const Record& record, MemoryWrites writes);
/// Whether a sandbox runs or is about to. Takes no lock.
bool is_live(const Store& store, const std::string& container_id);

}  // namespace hutch::sandbox
