#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "base/fd.hpp"

// Every copy of a tree is a `Walker` that reads entries and a `Builder` that creates them. The
// functions here join the two directly. Between processes, `send_tree` and `receive_tree` join them
// by a stream. A copy follows no symlink, and keeps holes.
namespace hutch::copy {

/// Each level of a walk holds descriptors, so a sandbox must not choose how deep it goes.
inline constexpr std::size_t default_max_depth = 256;
/// Throws if `depth` is over the limit.
void check_depth(std::size_t depth, std::size_t max_depth = default_max_depth);

struct Owner {
  uid_t uid;
  gid_t gid;
};

struct Options {
  enum class Types {
    plain,       ///< Regular files, directories and symlinks.
    with_fifos,  ///< Those and FIFOs.
    all,         ///< Also sockets and devices, which include overlayfs's whiteouts.
  };
  enum class HardLinks { none, of_regular_files, all };
  enum class Content {
    copy,         ///< The caller keeps the source from changing.
    one_version,  ///< A file that is being written is copied again, or else the copy fails.
    link,         ///< All but directories become hard links to the source.
  };
  enum class Owners {
    none,    ///< Entries belong to `owner`, or else to the caller.
    mapped,  ///< An owner that has no id in the caller's user namespace is not kept.
    all,
  };
  /// `readable` gives 0644 and `writable` 0666. Directories and programs also get 0111.
  enum class Modes { keep, readable, writable };

  // What the copy keeps of the source.
  Types types = Types::plain;
  HardLinks hard_links = HardLinks::none;
  Content content = Content::copy;
  Owners owners = Owners::none;
  std::optional<Owner> owner;
  Modes modes = Modes::keep;
  bool keeps_set_id = false;
  /// If this is open, a file keeps its setuid and setgid bits only on the same mount.
  BorrowedFd set_id_mount;
  bool keeps_xattrs = false;
  /// The names of those that it leaves out even so.
  std::span<const std::string> dropped_xattrs;
  std::size_t max_depth = default_max_depth;

  /// The destination may have entries, and others may be using it. A directory that exists keeps
  /// its metadata, and any other entry takes its name only when it is complete.
  bool merges = false;
  /// Refuses a hard link to anything but a regular file that this copy created.
  bool links_only_to_new_files = false;
  /// With `merges`: as `Destination::saves` and `Destination::keeps_mode`.
  bool saves = false;
  bool keeps_mode = false;
};

/// Copies the entries of one directory into another. Files share blocks if the filesystem can.
void copy_entries(BorrowedFd from, BorrowedFd to, const Options& options);

/// Fills the empty directory or file `to` in the same way, and gives it the metadata of `from`.
void copy_tree(BorrowedFd from, BorrowedFd to, const Options& options);

}  // namespace hutch::copy
