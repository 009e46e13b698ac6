#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"

// A snapshot is a copy of what a sandbox has written. A fork starts a new sandbox from such a copy.
// The bulk of a large one is in shared layers, which runtime/workspace/layers.hpp describes.
namespace hutch::agent {

SnapshotInfo create_snapshot(const sandbox::Handle& sandbox, const std::string& name);
/// Oldest first.
std::vector<SnapshotInfo> list_snapshots(const sandbox::Handle& sandbox);
/// A sandbox that is running is killed, and started again.
void restore_snapshot(const sandbox::Handle& sandbox, const std::string& name);
void remove_snapshot(const sandbox::Handle& sandbox, const std::string& name);

/// Lists by path how a sandbox's files and workspace differ from a snapshot, or else from its
/// image.
std::vector<FileChange> diff(const sandbox::Handle& sandbox,
                             const std::optional<std::string>& snapshot);

/// Starts the session `name` with the settings and resources of `source`, and with its current
/// files or those of a snapshot.
sandbox::Handle fork(const sandbox::Handle& source, const std::string& name,
                     const std::optional<std::string>& snapshot);

}  // namespace hutch::agent
