#pragma once

#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// Mounts the root filesystem. Files keep the image's ids on disk, and appear with those ids in the
/// container. The caller is the host's root in a private mount namespace, which this litters.
MountTree mount_overlay(const spec::Overlay& overlay, const EarlyNamespaces& namespaces);

/// overlayfs marks a volatile layer with two directories, to refuse it a second mount. Such a layer
/// is only ever deleted, and that is quicker if they went as soon as it was mounted.
void remove_volatile_mark(const spec::Overlay& overlay);

}  // namespace hutch::container
