#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/sessions.hpp"
#include "runtime/sandbox/client/handle.hpp"

// A snapshot is a copy of what a sandbox has written. A fork starts a new sandbox from such a copy.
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

// These carry a sandbox to another host. include/hutch/remote.hpp describes them.

void send_whole(const sandbox::Handle& sandbox, BorrowedFd socket);
void send_fork(const sandbox::Handle& source, const std::string& name,
               const std::optional<std::string>& snapshot, BorrowedFd socket);
sandbox::Handle receive(const sandbox::Store& store, const std::vector<std::string>& image_stores,
                        BorrowedFd socket);

}  // namespace hutch::agent
