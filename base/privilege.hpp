#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch {

/// A line of /proc/PID/uid_map or gid_map.
struct IdExtent {
  uid_t inside = 0;
  uid_t outside = 0;
  uid_t count = 0;

  bool operator==(const IdExtent&) const = default;
};
using IdMap = std::vector<IdExtent>;

/// How many ids a sandbox has, if it can have any but root.
inline constexpr uid_t ids_per_sandbox = 65536;

/// Of the calling process. `file` is "uid_map" or "gid_map".
IdMap read_id_map(const char* file);
std::string format_id_map(const IdMap& map);
/// How many ids from 0 up have a place in it, without a gap.
uid_t count_ids(const IdMap& map);

/// Root of the host's own user namespace. Everyone else runs Hutch rootless.
bool is_host_root();

/// Makes `own` root, and the user's ranges in the text of /etc/subuid or /etc/subgid the ids
/// from 1.
IdMap plan_id_map(uid_t own, std::string_view ranges, uid_t uid, std::string_view user_name);

struct NamespaceIds {
  IdMap uids;
  IdMap gids;
};
/// The maps with the calling user's subordinate ids. Nothing unless they have both kinds.
std::optional<NamespaceIds> subordinate_ids();

}  // namespace hutch
