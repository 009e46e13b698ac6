#include "runtime/copy/side.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::copy {
namespace {

std::uint64_t mount_id_of(BorrowedFd file) {
  struct statx status {};
  check(::statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status), "examine a mount");
  return status.stx_mnt_id;
}

}  // namespace

Side Side::container(Root root, Owner owner) {
  Side side;
  side.root_ = std::move(root);
  side.owner_ = owner;
  return side;
}

Fd Side::try_find(const std::string& path) const {
  return root_ ? root_->try_open(path, O_PATH) : try_open_file(current_directory, path, O_PATH);
}

Fd Side::open(const std::string& path, int flags) const {
  return root_ ? root_->open(path, flags) : open_file(current_directory, path, flags);
}

Fd Side::ensure_directory(const std::string& path) const {
  return root_ ? root_->ensure_directory(path, [this](BorrowedFd made) { adopt(made); })
               : hutch::ensure_directory(current_directory, path, 0777);
}

bool Side::allows_set_id(BorrowedFd neighbour) const {
  return root_ && mount_id_of(neighbour) == mount_id_of(root_->fd());
}

void Side::adopt(BorrowedFd directory, const std::string& name) const {
  if (root_) {
    check(::fchownat(directory.get(), name.c_str(), owner_.uid, owner_.gid,
                     AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW),
          "give it to user {}", owner_.uid);
  }
}

bool Side::has_adopted(const struct stat& status) const {
  return !root_ || (status.st_uid == owner_.uid && status.st_gid == owner_.gid);
}

}  // namespace hutch::copy
