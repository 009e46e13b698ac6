#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/volumes.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/volume.hpp"

// Connects a sandbox to its volumes. For a sandbox that has none, these make no system call.
//
// An anonymous volume that was made for a sandbox is that sandbox's own. Like its writable layer,
// it is under its disk limit, and is a part of its forks and snapshots. Any other volume is shared.
namespace hutch::sandbox {

/// Returns the mounts of a new sandbox. Its settings win over `volumes_from`, and that over the
/// image's Volumes. Its own volumes have no names yet.
std::vector<spec::Mount> resolve_mounts(const Store& store, const Record& record,
                                        bool with_image_volumes);
/// Gives each of the sandbox's own volumes a new name.
void name_own_volumes(Record& record);

bool is_own_volume(const spec::Mount& mount);
bool has_volumes(const Record& record);
/// Returns the directory on the host of each of its own volumes, in the order of their mounts.
std::vector<std::string> own_volume_paths(const Store& store, const Record& record);
/// The name under which a snapshot or a rollback keeps the own volume at this position.
std::string kept_volume_name(std::size_t position);
/// Returns the first writable volume that is not its own, or null. One with `excuse` among its
/// options is passed over.
const spec::Mount* find_shared_volume(const std::vector<spec::Mount>& mounts,
                                      std::string_view excuse = "");

/// Creates the volumes that are missing, and keeps all from being removed. The sandbox must be in
/// the store already.
void attach_volumes(const Store& store, const Record& record);
/// Gives each empty volume what the image has at its mount point.
void fill_volumes(const Store& store, const Record& record, const protocol::Location& image);
/// Completes the fills that others began, so that no sandbox starts on a part of one.
void finish_volume_fills(const Store& store, const Record& record);

/// Takes the large ids that a sandbox needs by itself, and notes them in its volumes. Returns them
/// with those that other sandboxes have noted there, so that it sees the owners of their files.
images::LargeIds exchange_large_ids(const Store& store, const Record& record,
                                    const images::LargeIds& own);

/// Returns the sandbox's mounts, with a bind in place of each volume.
std::vector<spec::Mount> with_volumes_as_binds(const std::string& store_path, const Record& record);
std::vector<MountInfo> list_mounts(const Store& store, const Record& record);

workspace::Volume::SandboxExists sandbox_exists_in(const Store& store);

// These two record their events.

/// Does nothing if the volume exists.
void create_volume(const Store& store, const workspace::NewVolume& wanted);
/// As `Volume::try_remove`. The sandbox `former_user` does not count, even if it is still there.
bool try_remove_volume(const Store& store, const workspace::Volume& volume, Timeout timeout = {},
                       std::string_view former_user = "");

/// Returns the directory on the host of each anonymous volume that no other sandbox uses, and that
/// so can be removed with this one.
std::vector<std::string> removable_volume_paths(const Store& store, const Record& record);
/// Call this before the sandbox is removed. It notes in `directory` which volumes are to go too, so
/// that any later command can finish that. Returns the work that is left for after the removal.
std::function<void()> plan_volume_release(const Store& store, BorrowedFd directory,
                                          const Record& record, AnonymousVolumes fate);
/// Does that work for a sandbox whose removal was interrupted.
void finish_volume_release(const Store& store, BorrowedFd directory, const std::string& id);

}  // namespace hutch::sandbox
