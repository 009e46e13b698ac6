#pragma once

#include <sys/types.h>

#include <functional>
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
  /// Our id for the container's root.
  uid_t base = 0;
  /// Empty if it is to be rooted where that process is born.
  Fd cgroup;
  /// The others that the spec names by path, by their CLONE_NEW flags.
  std::map<int, Fd> joined;
};

/// That takes another process, and `meanwhile` runs while it works.
EarlyNamespaces create_early_namespaces(const cgroup::Cgroup& cgroup,
                                        const std::optional<spec::UserNamespace>& user,
                                        const std::function<void()>& meanwhile = {});

/// One that belongs to the caller, who without privilege needs newuidmap for further ids.
Fd create_user_namespace(const spec::UserNamespace& user);

/// From now on, changing user ids leaves the calling process its capabilities.
void keep_capabilities_across_id_changes();

/// As setgroups(2). A namespace with a single id forbids that, and then the groups stay.
int set_groups(std::span<const gid_t> groups);

/// Enters the container's user namespace, if it has one, and becomes its root with no other group.
/// `source` is that namespace or a pidfd, and `flags` are as for setns(2).
void enter_as_root(BorrowedFd source, int flags);

void leave_session_keyring();

}  // namespace hutch::container
