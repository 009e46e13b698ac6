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

/// The number of ids that a sandbox gets, unless only root can be mapped.
inline constexpr uid_t ids_per_sandbox = 65536;

/// Reads the calling process's map. `file` is "uid_map" or "gid_map".
IdMap read_id_map(const char* file);
/// Sorts the extents by their ids inside.
IdMap parse_id_map(std::string_view text);
std::string format_id_map(const IdMap& map);
/// Returns how many ids are mapped, counting from 0 up to the first gap.
uid_t count_ids(const IdMap& map);

/// Returns true for root of the host's own user namespace. Everyone else runs Hutch rootless.
bool is_host_root();

/// Maps root to `own`, and the ids from 1 to the user's ranges. `ranges` is the text of /etc/subuid
/// or /etc/subgid.
IdMap plan_id_map(uid_t own, std::string_view ranges, uid_t uid, std::string_view user_name);

struct NamespaceIds {
  IdMap uids;
  IdMap gids;
};
/// Returns the caller's maps, or `std::nullopt` unless it has both subordinate uids and gids.
std::optional<NamespaceIds> subordinate_ids();

}  // namespace hutch
