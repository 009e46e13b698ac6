#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/privilege.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/tar_entry.hpp"
#include "images/warnings.hpp"

// A sandbox has the ids below `ids_per_sandbox`, and of the larger ones only those that its image
// or its settings use. A layer notes its own as it is unpacked, so that no start has to search it.
namespace hutch::images {

/// A set of large user and group ids. It keeps whole blocks, because an id map has few lines.
class LargeIds {
 public:
  static constexpr uid_t block_size = 512;
  /// So many fill a second range of host ids, and fit the one page that an id map can have.
  static constexpr std::size_t most_blocks = ids_per_sandbox / block_size;

  /// Passes over a small id. Returns false if the set is too full to take it.
  bool add(uid_t id);
  /// Adds the ids that a layer has noted.
  void add_noted(const std::string& layer);
  void note_in(BorrowedFd layer) const;

  [[nodiscard]] bool empty() const { return blocks_.empty(); }
  /// Maps them to consecutive ids from `base`.
  [[nodiscard]] IdMap map_to(uid_t base) const;

 private:
  /// The first id of each.
  std::set<uid_t> blocks_;
};

/// No command can start with a larger /etc/passwd or /etc/group.
inline constexpr std::size_t largest_account_file = 4 << 20;
/// Returns true for the path of either file.
bool lists_accounts(std::string_view path);
/// Returns the user and group ids in the text of either.
std::vector<uid_t> account_ids(std::string_view text);

/// Passes a layer's entries on, and collects the ids of their owners and of the accounts in
/// /etc/passwd and /etc/group.
class LargeIdCollector final : public EntryReader {
 public:
  LargeIdCollector(EntryReader& source, Warnings& warnings)
      : source_(source), warnings_(warnings) {}

  std::optional<TarEntry> next_entry() override;
  std::optional<Block> next_block() override;
  /// Call it after the last entry.
  void note_in(const LayerStack& stack) const;

 private:
  void add(uid_t id);
  void add_accounts();

  EntryReader& source_;
  Warnings& warnings_;
  LargeIds ids_;
  /// What has been read of the current entry, if it lists accounts.
  std::optional<std::string> accounts_;
};

}  // namespace hutch::images
