#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/host/trial.hpp"

namespace hutch::host {

/// Facts that are read from the host. They never decide whether a feature works, only which fix to
/// suggest.
struct HostFacts {
  bool rootless = false;
  uid_t uid = 0;
  /// The program that creates a rootless user's namespaces, with no links in its path.
  std::string unshare_program;

  bool apparmor_restricts_user_namespaces = false;
  bool user_namespaces_need_privilege = false;
  bool user_namespace_limit_is_zero = false;

  bool has_subordinate_ranges = false;
  /// The first id above every range in /etc/subuid and /etc/subgid.
  std::uint64_t first_unassigned_id = 0;

  /// The type of the store's filesystem.
  std::string filesystem;
  /// A directory of a filesystem that suits a store, which we may write to. Empty if there is none.
  std::string better_directory;

  bool has_cgroup_v1 = false;
  /// Whether the host runs systemd, and this build can ask it for scopes.
  bool can_use_systemd = false;
};

/// `directory` exists, and is on the store's filesystem.
HostFacts read_host_facts(const std::string& directory);

/// Returns advice for a feature whose trial failed with the message `failure`.
std::string fix_for(Feature feature, std::string_view failure, const HostFacts& host);
std::string fix_for_timeout();

}  // namespace hutch::host
