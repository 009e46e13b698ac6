#pragma once

#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// Mounts the root filesystem. Files keep the image's ids on disk, and appear with those ids in the
/// container. The caller is the host's root in a private mount namespace, which this litters.
MountTree mount_overlay(const spec::Overlay& overlay, const EarlyNamespaces& namespaces);

}  // namespace hutch::container
