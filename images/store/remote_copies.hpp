#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "images/catalog.hpp"
#include "images/digest.hpp"

// What the store remembers of registries. These are hints: a file that is missing or damaged costs
// only a request or an upload. An entry is written only for bytes whose digest the worker has
// computed itself, so no manifest or archive can merely claim one.
namespace hutch::images {

namespace area {
inline constexpr const char* blobs = "blobs";          ///< A layer's gzip blobs, by diff id.
inline constexpr const char* manifests = "manifests";  ///< An image's manifests, by its id.
}  // namespace area

/// A blob, manifest or index that a repository had.
struct RemoteCopy {
  std::string registry;
  std::string repository;
  Digest digest;
  std::uint64_t size = 0;
  /// For an index, the platform that led to the image. Otherwise it is empty.
  std::string platform;

  bool operator==(const RemoteCopy&) const = default;
};

/// Returns the most recent first.
std::vector<RemoteCopy> remote_copies(const Catalog& catalog, const char* area, const Digest& key);
/// Forgets the oldest beyond a limit. A failure to write is only logged.
void remember_copy(const Catalog& catalog, const char* area, const Digest& key,
                   const RemoteCopy& copy);

/// Returns `ImageInfo::digests`. As in Docker, a repository's go with the image's last name there,
/// unless the image has no name at all.
std::vector<std::string> repository_digests(const Catalog& catalog, const Digest& id,
                                            const std::vector<std::string>& names);

}  // namespace hutch::images
