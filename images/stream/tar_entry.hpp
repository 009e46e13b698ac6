#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hutch::images {

struct Metadata {
  /// The type and the permissions.
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  timespec modified{};
  /// Extended attributes.
  std::map<std::string, std::string> attributes;
};

/// Names are bytes, in no particular encoding.
struct TarEntry {
  std::string path;
  Metadata metadata;
  /// The path of the earlier entry that this is another name for.
  std::optional<std::string> hard_link;
  std::string symlink_target;
  std::uint64_t size = 0;
  dev_t device = 0;
  /// The offset of the content in the tar that it was read from. A sparse entry has none.
  std::optional<std::uint64_t> content_offset;
};

/// The entries of an archive, in order.
class EntryReader {
 public:
  /// A part of a file. What lies between the parts is zeros.
  struct Block {
    std::uint64_t offset;
    std::string_view data;
  };

  /// Is shown the archive's framing: all of its bytes that `next_block` does not return, such as
  /// headers, padding and whatever follows the end. In the order in which they come, the framing
  /// and the blocks make up the archive.
  using OnFraming = std::function<void(std::string_view)>;

  virtual ~EntryReader() = default;

  virtual std::optional<TarEntry> next_entry() = 0;
  /// Returns a part of the current entry, which is valid until the next call. Its offset comes from
  /// the archive, and cannot be trusted.
  virtual std::optional<Block> next_block() = 0;
};

}  // namespace hutch::images
