#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// One supervisor keeps an inotify instance for a large memory store. A client that scans the store
// adds the watches, and until one of them fires, no client need scan it again.
namespace hutch::sandbox::protocol {

/// Answered by `MemoryChecked`.
struct CheckMemory {
  static constexpr std::string_view name = "check-memory";
  std::string store;
};

/// Unless the store is unchanged, this comes with the instance, if the supervisor could get one.
struct MemoryChecked {
  static constexpr std::string_view name = "memory-checked";
  bool is_unchanged = false;
  /// Counts the times that the instance's events have been thrown away.
  std::uint64_t round = 0;
};

/// The history has all that was there when the watches of `round` were added. It has no answer.
struct MemoryScanned {
  static constexpr std::string_view name = "memory-scanned";
  std::string store;
  std::uint64_t round = 0;
};

}  // namespace hutch::sandbox::protocol
