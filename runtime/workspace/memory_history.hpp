#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "hutch/sessions.hpp"

// The history in a memory store's directory. Callers hold its lock. The job `Revise` adds to it.
namespace hutch::workspace {

/// The history has the content of each version of a file, up to this size.
inline constexpr std::size_t largest_kept_memory = 1 << 20;

/// The files as the last revision left them. A revision exists once this counts it.
struct MemoryIndex {
  struct File {
    /// Its inode, size and time of change.
    std::string stamp;
    /// The digest that names its object. For a link or a large file, something else that changes
    /// when that does.
    std::string content;
    /// Old enough that it cannot change without its stamp, and so need not be read again.
    bool settled = true;

    bool operator==(const File&) const = default;
  };
  int revisions = 0;
  /// What the objects take on the disk.
  std::uint64_t kept_bytes = 0;
  std::map<std::string, File> files;
};

struct StoredRevision {
  MemoryRevision revision;
  /// By path, as in the index, for what was added or changed.
  std::map<std::string, std::string> contents;
};

std::vector<MemoryRevision> read_history(BorrowedFd directory);
std::string read_version(BorrowedFd directory, const std::string& path,
                         std::optional<int> revision);

}  // namespace hutch::workspace
