#pragma once

#include <optional>

#include "base/root.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

// Creates the mounts of a spec, and finds their mount points.
namespace hutch::container {

/// Returns the context for an error, such as "mounting tmpfs on '/tmp'".
std::string describe(const spec::Mount& mount);

/// Opens the source of a bind that comes from outside the root and maps no ids. Returns an empty Fd
/// for any other mount.
Fd try_open_plain_source(const spec::Mount& mount, const spec::Spec& spec);
/// `source` must be in the caller's mount namespace. `namespaces` are needed only to map ids.
MountTree make_bind(const spec::Mount& mount, BorrowedFd source,
                    const EarlyNamespaces& namespaces = {});

/// Returns `std::nullopt` if the mount is left to `make_inside`, in the container's namespaces.
std::optional<MountTree> make_on_host(const spec::Mount& mount, const spec::Spec& spec,
                                      const EarlyNamespaces& namespaces);
/// A new filesystem stays writable until the mounts below it have their mount points.
MountTree make_inside(const spec::Mount& mount, const spec::Spec& spec, const Root& root);

/// Changes the mount that is at the destination already.
void remount(const spec::Mount& mount, const Root& root);

/// Whether `place` is the root itself. A mount there would hide the one that we pivot to.
bool is_top_of(const Root& root, BorrowedFd place);

/// Creates the mount point if it is missing.
Fd open_mount_point(const Root& root, const spec::Mount& mount, bool is_directory);

}  // namespace hutch::container
