#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace hutch::host {

/// What is read, and not tried. It never decides whether a feature works, only which fix to give.
struct Circumstances {
  bool rootless = false;
  uid_t uid = 0;
  /// The program that creates a rootless user's namespaces, with no links in its path.
  std::string unshare_program;

  bool apparmor_restricts_user_namespaces = false;
  bool user_namespaces_need_privilege = false;
  bool user_namespace_limit_is_zero = false;

  bool has_subordinate_ranges = false;
  /// Above every range in /etc/subuid and /etc/subgid.
  std::uint64_t first_unassigned_id = 0;

  /// The type of the store's.
  std::string filesystem;
  /// A directory of a filesystem that suits a store, which we may write to. Empty if there is none.
  std::string better_directory;

  bool has_cgroup_v1 = false;
  /// The host runs it, and this build can ask it for scopes.
  bool can_use_systemd = false;
};

/// `directory` exists, and is on the store's filesystem.
Circumstances read_circumstances(const std::string& directory);

/// Whether a type of filesystem is known to have all that a store needs.
bool suits_a_store(std::string_view filesystem);

}  // namespace hutch::host
