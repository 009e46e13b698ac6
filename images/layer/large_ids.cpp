#include "images/layer/large_ids.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// It is on the layer's top directory, and lists the first id of each block. No image can set an
/// attribute of this namespace, and no sandbox sees it.
constexpr const char* large_ids_attribute = "trusted.hutch.large-ids";

}  // namespace

bool lists_accounts(std::string_view path) {
  return path.ends_with("etc/passwd") || path.ends_with("etc/group");
}

std::vector<uid_t> account_ids(std::string_view text) {
  std::vector<uid_t> ids;
  for (const std::string_view line : split(text, '\n')) {
    // Both files have the id third, and /etc/passwd has the group after it.
    const std::vector<std::string_view> fields = split(line, ':');
    for (std::size_t index = 2; index < std::min<std::size_t>(fields.size(), 4); ++index) {
      ids.push_back(parse_integer<uid_t>(fields[index]).value_or(0));
    }
  }
  return ids;
}

bool LargeIds::add(uid_t id) {
  const uid_t first = id - id % block_size;
  if (id >= ids_per_sandbox && blocks_.size() < most_blocks) {
    blocks_.insert(first);
  }
  return id < ids_per_sandbox || blocks_.contains(first);
}

void LargeIds::add_noted(const std::string& layer) {
  std::array<char, most_blocks * sizeof "4294967295"> noted;
  const ssize_t size = ::getxattr(layer.c_str(), large_ids_attribute, noted.data(), noted.size());
  if (size < 0 && (errno == ENODATA || errno == ENOTSUP)) {
    return;
  }
  const std::size_t length = check(size, "read the owners of {}", quote(layer));
  for (const std::string_view first : split({noted.data(), length}, ' ')) {
    add(parse_integer<uid_t>(first).value_or(0));
  }
}

void LargeIds::note_in(BorrowedFd layer) const {
  std::string text;
  for (const uid_t first : blocks_) {
    text += fmt::format("{} ", first);
  }
  check(::fsetxattr(layer.get(), large_ids_attribute, text.data(), text.size(), 0),
        "note the layer's owners");
}

IdMap LargeIds::map_to(uid_t base) const {
  IdMap map;
  for (const uid_t first : blocks_) {
    // The largest number is no id.
    map.push_back({first, base, std::min(block_size, UINT32_MAX - first)});
    base += block_size;
  }
  return map;
}

std::optional<TarEntry> LargeIdCollector::next_entry() {
  add_accounts();
  std::optional<TarEntry> entry = source_.next_entry();
  if (entry) {
    add(entry->metadata.uid);
    add(entry->metadata.gid);
    if (lists_accounts(entry->path)) {
      accounts_.emplace();
    }
  }
  return entry;
}

std::optional<EntryReader::Block> LargeIdCollector::next_block() {
  const std::optional<Block> block = source_.next_block();
  if (block && accounts_ && accounts_->size() < largest_account_file) {
    accounts_->append(block->data);
  }
  return block;
}

void LargeIdCollector::note_in(const LayerStack& stack) const {
  // Only the host's root has ids to spare for them.
  if (!ids_.empty() && stack.attributes() == OverlayAttributes::trusted) {
    ids_.note_in(stack.top());
  }
}

void LargeIdCollector::add(uid_t id) {
  if (!ids_.add(id) && !warnings_.by_kind().contains("owner")) {
    warnings_.add("owner", fmt::format("a sandbox lacks some of the image's owners, such as {}, "
                                       "and cannot use their files without --userns host",
                                       id));
  }
}

void LargeIdCollector::add_accounts() {
  if (!accounts_) {
    return;
  }
  for (const uid_t id : account_ids(*std::exchange(accounts_, std::nullopt))) {
    add(id);
  }
}

}  // namespace hutch::images
