#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "runtime/sandbox/state/directory.hpp"

namespace hutch::sandbox {

/// Keeps a sandbox's overlays in existence after their last mounts have gone.
///
/// When the kernel destroys an overlay, it syncs the whole filesystem below, with all that other
/// programs have written there. Only `volatile` prevents that, and it also ignores the sandbox's
/// own syncs. So the overlay is destroyed in a process that no client waits for.
class OverlayHold {
 public:
  /// `overlays` are from fspick(2).
  OverlayHold(std::vector<Fd> overlays, const Directory& directory);

  /// Lets go of the files that the overlays have cached, so that deleting one frees its space.
  void forget_files() const;
  /// Leaves the overlays to a new child. That first waits a while for `removers` to hang up, since
  /// the sync would slow them down, and would write the files that they are deleting.
  void release(std::span<const Channel> removers = {}) &&;

 private:
  std::optional<FileLock> lock_;
  std::vector<Fd> overlays_;
};

}  // namespace hutch::sandbox
