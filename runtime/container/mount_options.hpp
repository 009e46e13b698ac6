#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// MOUNT_ATTR_ flags, as for mount_setattr(2).
struct AttributeChange {
  std::uint64_t set = 0;
  std::uint64_t clear = 0;

  bool operator==(const AttributeChange&) const = default;
};

/// Whether an operation applies to one mount, or to the mounts below it too.
enum class MountScope { none, top, tree };

/// A mount's options, sorted by who acts on them.
struct MountOptions {
  AttributeChange top;
  AttributeChange tree;
  /// `top` for "bind", and `tree` for "rbind".
  MountScope bound = MountScope::top;
  MountScope id_mapped = MountScope::none;
  /// MS_SHARED and the like, some with MS_REC, in the order to apply them.
  std::vector<unsigned long> propagation;
  /// A tmpfs starts out with a copy of what it covers.
  bool copies_up = false;
  /// Changes the mount that is at the destination.
  bool remounts = false;
  /// A file covers a link at the destination, and not what the link leads to.
  bool covers_link = false;
  /// "KEY" or "KEY=VALUE", for the filesystem.
  std::vector<std::string> parameters;

  [[nodiscard]] bool read_only() const;
};

/// Of two options that contradict each other, the later counts.
MountOptions parse_mount_options(const spec::Mount& mount);

/// Returns every option that a mount can have, besides those of its filesystem.
std::vector<std::string> known_mount_options();

/// Returns the MS_ flags for "shared", "rslave" and the like, and 0 for any other name.
unsigned long parse_propagation(std::string_view name);

}  // namespace hutch::container
