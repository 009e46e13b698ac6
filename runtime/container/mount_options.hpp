#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hutch::container {

/// A mount's options, sorted by who acts on them.
struct MountOptions {
  /// MOUNT_ATTR_ flags.
  std::uint64_t attributes = 0;
  bool id_mapped = false;
  /// "KEY" or "KEY=VALUE", for the filesystem.
  std::vector<std::string> parameters;
};

/// Of two options that contradict each other, the later counts.
MountOptions parse_mount_options(std::span<const std::string> options);

}  // namespace hutch::container
