#pragma once

#include <sys/types.h>

#include <optional>

#include "base/fd.hpp"
#include "runtime/cgroup/cgroup.hpp"

namespace hutch::container {

/// The two namespaces that must exist before the container's first process does: id-mapped mounts
/// are made from the user namespace, and the cgroup namespace is rooted above that process's leaf.
struct EarlyNamespaces {
  /// Empty if the container shares the host's.
  Fd user;
  /// The host id of the container's root.
  uid_t base = 0;
  Fd cgroup;
};

/// `base` is the first id of an IdRange, or nothing for no user namespace.
EarlyNamespaces create_early_namespaces(const cgroup::Cgroup& cgroup, std::optional<uid_t> base);

/// From now on, changing user ids leaves the calling process its capabilities.
void keep_capabilities_across_id_changes();

/// Enters the container's user namespace, if it has one, and becomes its root with no other group.
/// `source` is that namespace or a pidfd, and `flags` are as for setns(2).
void enter_as_root(BorrowedFd source, int flags);

void bring_loopback_up();

}  // namespace hutch::container
