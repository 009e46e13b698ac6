#include "runtime/container/setuid/search.hpp"

#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "runtime/container/mount_tree.hpp"

namespace hutch::container {
namespace {

/// An empty `name` means `place` itself.
bool grants_rights(BorrowedFd place, const std::string& name, const struct stat& status) {
  const auto has_capabilities = [&] {
    const std::string path = proc_path(place) + (name.empty() ? "" : "/" + name);
    return ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  };
  constexpr mode_t executable = S_IXUSR | S_IXGRP | S_IXOTH;
  return S_ISREG(status.st_mode) && ((status.st_mode & set_id_bits) != 0 ||
                                     ((status.st_mode & executable) != 0 && has_capabilities()));
}

/// This also keeps the search out of /proc, /sys and their like.
bool is_harmless_mount(BorrowedFd place) {
  struct statvfs mount {};
  return ::fstatvfs(place.get(), &mount) == 0 && (mount.f_flag & (ST_NOSUID | ST_RDONLY)) != 0;
}

/// A search without recursion, since a container decides how deep the tree is.
class Search {
 public:
  /// Returns paths below `top`, each with a leading slash.
  std::vector<std::string> run(BorrowedFd top) {
    enter(top, ".");
    while (!levels_.empty()) {
      Level& level = levels_.back();
      if (level.subdirectories.empty()) {
        levels_.pop_back();
        continue;
      }
      const std::string name = std::move(level.subdirectories.back());
      level.subdirectories.pop_back();
      path_.resize(level.path_length);
      path_.append("/").append(name);
      enter(level.directory, name);
    }
    return std::move(found_);
  }

 private:
  struct Level {
    Fd directory;
    std::size_t path_length = 0;
    std::vector<std::string> subdirectories;
  };

  void enter(BorrowedFd parent, const std::string& name) {
    Level level{
        Fd(::openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
        path_.size()};
    if (!level.directory && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
      return;  // It has been replaced, or is closed even to root.
    }
    check(level.directory.get(), "search {} for setuid files", quote(name));
    if (is_harmless_mount(level.directory)) {
      return;
    }
    for (std::string& entry : list_directory(level.directory)) {
      struct stat status {};
      if (::fstatat(level.directory.get(), entry.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        continue;
      }
      if (S_ISDIR(status.st_mode)) {
        level.subdirectories.push_back(std::move(entry));
      } else if (grants_rights(level.directory, entry, status)) {
        found_.push_back(fmt::format("{}/{}", path_, entry));
      }
    }
    levels_.push_back(std::move(level));
  }

  std::vector<Level> levels_;
  std::string path_;
  std::vector<std::string> found_;
};

}  // namespace

std::vector<std::string> find_setuid_files(const std::string& source) {
  const Fd top = open_recorded_path(source);
  const struct stat status = status_of(top);
  if (S_ISDIR(status.st_mode)) {
    return Search().run(top);
  }
  return std::vector<std::string>(grants_rights(top, "", status) ? 1 : 0);
}

}  // namespace hutch::container
