#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "images/build/sources.hpp"
#include "images/build/walk.hpp"
#include "images/catalog.hpp"
#include "images/digest.hpp"

// The digests that earlier builds computed, with a file in the store for each source. These files
// are never synced, and one that is lost or torn only costs the time to read the source again.
namespace hutch::images {

/// Returns the source's digest if nothing in it has changed since that was computed. This examines
/// a context's files, but opens none.
std::optional<Digest> find_source_digest(const Catalog& catalog, const Origin& origin,
                                         const CopySource& source);

/// Returns the digest of a step that has sources with these digests.
Digest combine_digests(std::span<const Digest> sources);

/// Returns the bytes freed.
std::uint64_t remove_digest_indexes(const Catalog& catalog);

/// The index of one source, while that is being read. It replaces the old one when it is saved.
class DigestIndex {
 public:
  DigestIndex(const Catalog& catalog, const Origin& origin, const CopySource& source);

  /// Call it for each entry of the source, before reading the entry.
  void add(const SourceEntry& entry);
  /// Returns what the old index has for the current entry, if it is a file that has not changed.
  [[nodiscard]] std::optional<Digest> find_content();
  /// Takes the digest of the current entry's content, and the status that it had before that.
  void set_content(const Digest& digest, const struct stat& status);
  /// A failure is ignored.
  void save(const Digest& of_source) const;

  /// Walks the context if need be.
  [[nodiscard]] std::optional<Digest> find_source(const Origin& origin, const CopySource& source);

 private:
  /// The device, inode, size and times, one of which changes whenever a file does.
  using Identity = std::array<std::int64_t, 7>;
  /// As text, a digest that a power cut has filled with zeros cannot pass for a whole one.
  using Hex = std::array<char, Digest::hex_size>;

  struct Header {
    std::uint64_t fingerprint;
    Hex digest;
  };
  struct File {
    Identity identity;
    Hex digest;
  };

  static Identity identity_of(const struct stat& status);
  void load_old_files();

  const Catalog& catalog_;
  Digest key_;
  bool is_kept_;
  /// Layers never change, so their entries need no record.
  bool tracks_entries_;

  /// A quick hash of the entries' descriptions and identities. It is only compared with that of the
  /// same directory, so whoever forged it would get no files but their own.
  std::uint64_t fingerprint_;
  std::string description_;
  Identity current_{};
  bool is_current_settled_ = false;
  bool are_all_settled_ = true;
  std::vector<File> files_;
  std::optional<std::vector<File>> old_files_;
};

}  // namespace hutch::images
