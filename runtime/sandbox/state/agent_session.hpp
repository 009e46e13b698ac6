#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/state/store.hpp"

// How a sandbox meets what its session keeps: the workspace, its resources and the memory stores.
namespace hutch::sandbox {

/// `settings`, with what the session `name` has kept. An empty `name` is a new session's.
Settings join_session(const Store& store, const std::string& name, Settings settings);

/// Before each start, under the sandbox's lock. `is_new` also renews the uploads.
void prepare_session(const Store& store, const Record& record, bool is_new);

/// In the order of mounting. Empty for a sandbox that is no agent's.
std::vector<spec::Mount> session_mounts(const std::string& store_path, const Record& record);

/// The host's directory that is its /mnt/agents.
std::string workspace_files(const Store& store, const Record& record);

/// Deletes the workspace, if it was made for this sandbox.
void discard_own_workspace(const Store& store, const Record& record);

enum class MemoryWrites { begin, end };
/// Brings the history of the memory stores that a sandbox may write up to date. If its turn begins,
/// what changes from now on is its doing.
void update_memory_history(const Store& store, const Record& record, MemoryWrites writes);
/// Whether a sandbox runs or is about to. Takes no lock.
bool is_live(const Store& store, const std::string& container_id);

}  // namespace hutch::sandbox
