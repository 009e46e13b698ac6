#pragma once

#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// Mounts the overlay on `mount_point`, and returns a detached copy of it. The caller must be the
/// host's root in a private mount namespace, because further mounts are left behind there.
MountTree mount_overlay(const spec::Overlay& overlay, const std::string& mount_point,
                        const EarlyNamespaces& namespaces);

/// overlayfs marks a volatile layer with two directories, to refuse it a second mount. Such a layer
/// is only ever deleted, and that is quicker if they went as soon as it was mounted.
void remove_volatile_mark(const spec::Overlay& overlay);

}  // namespace hutch::container
