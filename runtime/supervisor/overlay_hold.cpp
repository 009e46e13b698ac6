#include "runtime/supervisor/overlay_hold.hpp"

#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/container/children.hpp"

namespace hutch::sandbox {
namespace {

/// A client that is suspended must not keep the store's filesystem busy for ever.
constexpr std::chrono::seconds removal_timeout{2};

}  // namespace

OverlayHold::OverlayHold(std::vector<Fd> overlays, const Directory& directory)
    : lock_(directory.try_mark_as_mounted()), overlays_(std::move(overlays)) {}

void OverlayHold::forget_files() const {
  // Any reconfiguration does that, even one that changes nothing.
  for (const Fd& overlay : overlays_) {
    ::fsconfig(overlay.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0);
  }
}

void OverlayHold::release(std::span<const Channel> removers) && {
  try {
    const Pipe parent = make_pipe();
    const Channel unheard(Fd(), "the supervisor");
    container::fork_process({}, unheard, [&] {
      set_debug_output({});
      std::vector<BorrowedFd> kept = {parent.read, lock_ ? lock_->fd() : BorrowedFd()};
      kept.insert(kept.end(), overlays_.begin(), overlays_.end());
      std::ranges::transform(removers, std::back_inserter(kept), &Channel::fd);
      container::close_all_except(std::move(kept));
      ::prctl(PR_SET_NAME, "hutch-unmount");
      // The work falls to whoever closes the overlay last.
      wait_for(parent.read, POLLIN);
      for (const Channel& remover : removers) {
        ::shutdown(remover.fd().get(), SHUT_WR);
        wait_for(remover.fd(), POLLIN, removal_timeout);
      }
      overlays_.clear();
    });
    overlays_.clear();
    if (lock_) {
      lock_->hand_over();
    }
    HUTCH_DEBUG("left the overlay for another process to unmount");
  } catch (const Error&) {
    // Then we wait for the sync ourselves.
    overlays_.clear();
  }
}

}  // namespace hutch::sandbox
