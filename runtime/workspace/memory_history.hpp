#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "hutch/sessions.hpp"

// The history in a memory store's directory. A revision never changes once the index counts it, so
// readers need no lock.
namespace hutch::workspace {

// The limits on the content that the history keeps, in bytes.
inline constexpr std::uint64_t max_kept_file_size = 1 << 20;
inline constexpr std::uint64_t max_kept_per_revision = 16 << 20;
inline constexpr std::uint64_t max_kept_per_store = 256 << 20;

inline constexpr const char* memory_index_file = "index";

/// Describes the files as the last revision left them. A revision exists once this counts it.
struct MemoryIndex {
  struct File {
    /// The file's inode number, size and ctime, as text.
    std::string stamp;
    /// The digest of its content. For a link or a large file, something else that changes when that
    /// does.
    std::string content;
    /// The file is old enough that any change would alter its stamp, so it need not be read again.
    bool settled = true;

    bool operator==(const File&) const = default;
  };
  int revisions = 0;
  /// The size of the content in all revisions and objects.
  std::uint64_t kept_bytes = 0;
  std::map<std::string, File> files;
};

struct StoredRevision {
  MemoryRevision revision;
  /// Maps each added or changed path to its `MemoryIndex::File::content`.
  std::map<std::string, std::string> contents;
  /// Maps the paths of small files to their bytes. As an object, each would cost a block and a
  /// sync.
  std::map<std::string, std::string> small_files;
};

/// An index that is missing or damaged is rebuilt from the revisions.
MemoryIndex read_index(BorrowedFd directory);
/// A damaged revision is listed with its number, the session "(damaged)", no time and no changes.
std::vector<MemoryRevision> read_history(BorrowedFd directory);
std::string read_version(BorrowedFd directory, const std::string& path,
                         std::optional<int> revision);

/// Saves `revision` if it has changes, with as much of `contents` as the store has room for, and
/// then saves `index`. The caller holds the store's lock.
void save_revision(BorrowedFd directory, MemoryIndex index, MemoryRevision revision,
                   const std::map<std::string, std::string>& contents);

}  // namespace hutch::workspace
