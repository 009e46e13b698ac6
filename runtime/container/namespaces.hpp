#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <span>

#include "base/fd.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// The two namespaces that must exist before the container's first process does: id-mapped mounts
/// are made from the user namespace, and the cgroup namespace is rooted above that process's leaf.
struct EarlyNamespaces {
  /// Empty if the container shares the host's.
  Fd user;
  /// The id that the container's root has in the caller's user namespace.
  uid_t base = 0;
  /// If it is empty, a new cgroup namespace is rooted at the cgroup that the first process starts
  /// in.
  Fd cgroup;
  /// The others that the spec names by path, by their CLONE_NEW flags.
  std::map<int, Fd> joined;
  /// See `spec::Namespaces::joined_shm`.
  Fd shm;
};

/// If there is an `existing` user namespace, `user` only describes it.
EarlyNamespaces create_early_namespaces(const cgroup::Cgroup& cgroup,
                                        const std::optional<spec::UserNamespace>& user,
                                        Fd existing = {});

/// Returns a detached copy of the mount on /dev/shm in another container, which is a tmpfs.
Fd clone_shm_of(BorrowedFd mount_namespace);

/// Creates a user namespace that the caller owns. Without root, mapping other ids needs newuidmap.
Fd create_user_namespace(const spec::UserNamespace& user);

/// From now on, changing user ids leaves the calling process its capabilities.
void keep_capabilities_across_id_changes();

/// Calls setgroups(2), and ignores EPERM: a user namespace with a single id forbids that call.
int set_groups(std::span<const gid_t> groups);

/// Enters the container's user namespace, if it has one, and becomes its root with no other group.
/// `source` is that namespace or a pidfd, and `flags` are as for setns(2). Where the namespace has
/// no id 0, the caller takes that of `process`, and keeps its capabilities.
void enter_as_root(BorrowedFd source, int flags, const spec::Attributes& process = {});

void leave_session_keyring();

/// Moves the caller to a new network namespace, with loopback up.
void create_network_namespace();

/// Returns a new network namespace that belongs to `user`, with loopback up. Its memory is charged
/// to the container, whose processes are in the v2 cgroup `leaf`.
Fd create_network_namespace_for(BorrowedFd user, const cgroup::Paths& cgroups, BorrowedFd leaf);

}  // namespace hutch::container
