#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/file_lock.hpp"
#include "images/catalog.hpp"
#include "images/digest.hpp"

// What builds keep in a store. The area `steps` has a file for each step, by its key. That of an
// environment's step names an image. A Dockerfile has its configs from its text alone, so the file
// of such a step names only layers.
namespace hutch::images {

/// The directories of `RUN --mount=type=cache`, by the digest of what identifies each.
inline constexpr const char* cache_mounts_area = "cache-mounts";

struct CachedStep {
  /// The diff ids of the stage after the step, lowest first.
  std::vector<Digest> layers;
  /// When it ran, in nanoseconds since 1970.
  std::int64_t created = 0;
};

/// Returns `std::nullopt` unless the step is a Dockerfile's, and its file is whole. Its layers may
/// have been removed.
std::optional<CachedStep> read_cached_step(const Catalog& catalog, const Digest& key);
/// The layers must be published. A power cut may lose the step, but cannot change it.
void write_cached_step(const Catalog& catalog, const Digest& key, const CachedStep& step);

/// Of those who need the same step or pull, the one who holds this lock does the work.
FileLock take_turn(const Catalog& catalog, const Digest& work);
std::optional<FileLock> try_take_turn(const Catalog& catalog, const Digest& work);

}  // namespace hutch::images
