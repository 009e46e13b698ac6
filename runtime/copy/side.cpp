#include "runtime/copy/side.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::copy {

Fd Side::try_find(const std::string& path) const {
  return root_ ? root_->try_open(path, O_PATH) : try_open_file(current_directory, path, O_PATH);
}

Fd Side::open(const std::string& path, int flags) const {
  return root_ ? root_->open(path, flags) : open_file(current_directory, path, flags);
}

Fd Side::ensure_directory(const std::string& path) const {
  const auto set_owner = [this](BorrowedFd directory) {
    check(::fchownat(directory.get(), "", owner_.uid, owner_.gid, AT_EMPTY_PATH),
          "give it to user {}", owner_.uid);
  };
  return root_ ? root_->ensure_directory(path, set_owner)
               : hutch::ensure_directory(current_directory, path, 0777);
}

Options Side::options() const {
  if (is_host()) {
    // The sender is not trusted. It may create no setuid file, and give no new name to a file that
    // the host had before.
    return {.merges = true, .links_only_to_new_files = true};
  }
  // Any mount but the container's root may be the host's, whose users could run a setuid file.
  return {.owner = owner_, .keeps_set_id = true, .set_id_mount = root_->fd(), .merges = true};
}

}  // namespace hutch::copy
