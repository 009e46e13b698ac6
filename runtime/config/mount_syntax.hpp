#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/spec/spec.hpp"

// Parses -v, --mount, --tmpfs and --volumes-from. Nothing here looks at the host.
//
// A record keeps a mount as a `spec::Mount` of the type "bind", "tmpfs" or "volume". The first
// option of a bind or a volume is "ro" or "rw". A volume's source is its name, or empty if it has
// none yet.
namespace hutch::sandbox {

/// The options of a recorded mount that are not the kernel's.
namespace mount_option {
/// A bind leaves out the mounts below its source.
inline constexpr std::string_view nonrecursive = "nonrecursive";
/// An empty volume is not filled from the image.
inline constexpr std::string_view nocopy = "nocopy";
/// A fork of the sandbox may write to the same volume.
inline constexpr std::string_view fork_share = "fork=share";
/// These two are followed by a value.
inline constexpr std::string_view subpath = "subpath=";
inline constexpr std::string_view label = "label=";
/// Nobody asked for the volume by its name.
inline constexpr std::string_view anonymous = "anonymous";
/// The volume came from another sandbox, by --volumes-from.
inline constexpr std::string_view inherited = "inherited";
}  // namespace mount_option

bool has_option(const spec::Mount& mount, std::string_view option);
/// Returns the rest of each option that starts with `prefix`.
std::vector<std::string> option_values(const spec::Mount& mount, std::string_view prefix);
bool is_read_only(const spec::Mount& mount);

struct MountRequest {
  /// A bind's source is as it was written.
  spec::Mount mount;
  /// A bind's source is created if it is missing.
  bool creates_source = false;
};

/// [HOST:|NAME:]GUEST[:OPTION,...]. HOST is absolute, or starts with a dot.
MountRequest parse_volume_flag(std::string_view text);
/// KEY[=VALUE],..., as one line of CSV.
MountRequest parse_mount_flag(std::string_view text);
/// GUEST[:OPTION,...]
MountRequest parse_tmpfs_flag(std::string_view text);

/// Returns a text for --mount that differs from `text` only in its source.
std::string with_mount_source(std::string_view text, std::string_view source);
/// Returns a text for --mount that means the same as a bind from -v.
std::string bind_as_mount_flag(const spec::Mount& bind);

struct VolumesFrom {
  std::string sandbox;
  bool read_only = false;
};
/// ID[:OPTION,...]
VolumesFrom parse_volumes_from(std::string_view text);

/// Removes ".", "..", and repeated or trailing slashes. Throws unless `path` is absolute.
std::string normal_guest_path(std::string_view path);

}  // namespace hutch::sandbox
