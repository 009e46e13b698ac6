#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/fd.hpp"
#include "runtime/workspace/memory_history.hpp"

namespace hutch::workspace {

/// A memory store's files as one scan found them.
struct MemoryScan {
  std::map<std::string, MemoryIndex::File> files;
  /// Maps paths to their new bytes, for the files that fit within a revision's limits.
  std::map<std::string, std::string> contents;
  /// The latest ctime, in nanoseconds since 1970.
  std::int64_t last_change = 0;
  /// No file was left for the next scan, and each directory has a watch.
  bool is_watched = false;
};

/// Reads the files that may differ from `last`, while sandboxes change them. It writes nothing.
/// For a store with too many files, it throws EDQUOT.
MemoryScan scan_memories(BorrowedFd files, const MemoryIndex& last, BorrowedFd inotify);

}  // namespace hutch::workspace
