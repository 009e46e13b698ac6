#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/root.hpp"

namespace hutch::container {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  /// All of its groups, including `gid`.
  std::vector<gid_t> groups;
  std::string home = "/";
};

/// Resolves NAME or UID, then optionally :GROUP or :GID, against the text of /etc/passwd and
/// /etc/group. A number needs no entry. An empty user means root, and an empty group
/// the user's own.
User resolve_user(std::string_view wanted, std::string_view passwd, std::string_view group);

/// Does the same with the container's files. getpwnam(3) would load the container's NSS modules.
User resolve_user(std::string_view wanted, const Root& root);

/// Adds groups by name or number. Returns false if the user is in them all already.
bool add_groups(User& user, const std::vector<std::string>& wanted, const Root& root);

/// Returns "/" if the container's /etc/passwd has no home for the user.
std::string find_home(uid_t uid, const Root& root);

}  // namespace hutch::container
