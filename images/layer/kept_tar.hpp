#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/fd.hpp"
#include "images/confined/launcher.hpp"
#include "images/digest.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// What a store has from which a layer's tar can be written again.
struct KeptTar {
  /// A split. Without `layer`, it is the whole archive that format 1 kept.
  Fd file;
  Fd layer;
  /// Called if it turns out not to give the tar.
  std::function<void()> on_damage;

  /// `images` is a directory with the areas of a catalog.
  static std::optional<KeptTar> find(BorrowedFd images, const Digest& chain_id,
                                     const Digest& diff_id);
};

/// Returns the uncompressed tar. If that is longer than `limit` or does not match `diff_id`, the
/// source throws instead of giving its last bytes.
std::unique_ptr<Source> read_kept_tar(const Launcher& launcher, KeptTar kept, const Digest& diff_id,
                                      std::uint64_t limit);

}  // namespace hutch::images
