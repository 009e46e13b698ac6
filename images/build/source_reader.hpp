#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "images/build/source_tree.hpp"
#include "images/build/walk.hpp"
#include "images/catalog.hpp"
#include "images/stream/hasher.hpp"
#include "images/stream/source.hpp"
#include "images/stream/sparse_file.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::images {

/// A regular file that others may be changing. It hashes the very bytes that it gives out.
class SourceFile final : public Source {
 public:
  /// Reads no more than the size in `status`.
  SourceFile(Fd file, const struct stat& status, std::span<char> buffer);

  std::string_view next() override;
  /// Reads all of the file but its holes. `copy` may be null.
  void read_into(SparseFile* copy);
  /// Forgets what has been read.
  void rewind();
  /// Returns the digest of what was read, which is the same whether zeros are holes or not.
  Digest finish();

 private:
  std::string_view read_up_to(std::uint64_t end);

  Fd file_;
  std::uint64_t size_;
  bool may_have_holes_;
  std::span<char> buffer_;
  std::uint64_t position_ = 0;
  std::optional<Hasher> hasher_{std::in_place};
};

/// Takes an entry with the metadata that its copy starts from. If the entry has content, it must
/// read all of `file`, which is otherwise null.
using UseEntry = std::function<void(const SourceEntry&, const Metadata&, SourceFile* file)>;

/// Returns the digest of a source's names, modes, links, attributes and bytes, and of its owners
/// unless it is in a context. Without `use`, files that the store's index knows are not read.
Digest read_source(const Catalog& catalog, const SourceTree& tree, const Origin& origin,
                   const CopySource& source, const UseEntry& use = {});

}  // namespace hutch::images
