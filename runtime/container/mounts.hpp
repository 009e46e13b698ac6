#pragma once

#include <optional>

#include "base/root.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

// Making one of a spec's mounts, and finding its place.
namespace hutch::container {

/// As in "mounting tmpfs on '/tmp'".
std::string describe(const spec::Mount& mount);

/// Nothing if the container is to make it, in its own namespaces.
std::optional<MountTree> make_on_host(const spec::Mount& mount, const spec::Spec& spec,
                                      const EarlyNamespaces& namespaces);
/// A new filesystem stays writable until the mounts below it have their mount points.
MountTree make_inside(const spec::Mount& mount, const spec::Spec& spec, const Root& root);

/// Changes the mount that is at the destination already.
void remount(const spec::Mount& mount, const Root& root);

/// Whether a path has led back to the root, where a mount would lie above the one that we pivot to.
bool is_top_of(const Root& root, BorrowedFd place);

/// Creates it if it is missing.
Fd open_mount_point(const Root& root, const spec::Mount& mount, bool is_directory);

}  // namespace hutch::container
