#include "images/layer/metadata.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// Changes the working directory while it lives. The calls for extended attributes take no
/// directory descriptor, and a confined writer has no /proc to name one by.
class WorkingDirectory {
 public:
  explicit WorkingDirectory(BorrowedFd directory) {
    check(::fchdir(directory.get()), "enter its directory");
  }
  WorkingDirectory(const WorkingDirectory&) = delete;
  WorkingDirectory& operator=(const WorkingDirectory&) = delete;
  ~WorkingDirectory() { [[maybe_unused]] const int result = ::fchdir(previous_.get()); }

 private:
  Fd previous_ = open_file(current_directory, ".", O_PATH | O_DIRECTORY);
};

std::vector<std::string> list_attributes(const std::string& path) {
  std::vector<std::string> names = list_all_attributes(path);
  std::erase_if(names, [](const std::string& name) { return !belongs_to_image(name); });
  return names;
}

/// Returns false if the owner had to be changed.
bool write_owner(BorrowedFd directory, const std::string& name, const Metadata& metadata) {
  const auto change = [&](uid_t uid, gid_t gid) {
    const int result = ::fchownat(directory.get(), name.c_str(), uid, gid, AT_SYMLINK_NOFOLLOW);
    if (result < 0 && errno != EINVAL) {
      fail_errno("give it the owner {}:{}", uid, gid);
    }
    return result == 0;
  };
  if (change(metadata.uid, metadata.gid)) {
    return true;
  }
  (void)(change(metadata.uid, 0) || change(0, metadata.gid) || change(0, 0));
  return false;
}

void write_attribute(const std::string& path, const std::string& name, const std::string& value,
                     Warnings& warnings) {
  if (::lsetxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0) == 0) {
    return;
  }
  const Error error = system_error(errno, fmt::format("set the attribute {}", quote(name)));
  if (error.error_number() != ENOTSUP && error.error_number() != EPERM &&
      error.error_number() != EINVAL) {
    throw Error(error);
  }
  warnings.add("attribute",
               fmt::format("some extended attributes were left out: {}", error.what()));
}

}  // namespace

bool belongs_to_image(std::string_view attribute) {
  return (attribute.starts_with("user.") && !attribute.starts_with("user.overlay.")) ||
         attribute == "security.capability" || attribute.starts_with("system.posix_acl_");
}

std::vector<std::string> list_all_attributes(const std::string& path) {
  // The kernel allocates as much as it is offered, and most files have no attributes.
  ssize_t size = ::llistxattr(path.c_str(), nullptr, 0);
  if (size == 0 || (size < 0 && errno == ENOTSUP)) {
    return {};
  }
  std::array<char, XATTR_LIST_MAX> buffer;
  size = ::llistxattr(path.c_str(), buffer.data(), buffer.size());
  std::vector<std::string> names;
  const std::size_t used = check(size, "list its extended attributes");
  for (const std::string_view name : split({buffer.data(), used}, '\0')) {
    if (!name.empty()) {
      names.emplace_back(name);
    }
  }
  return names;
}

void set_time(BorrowedFd file, timespec modified) {
  const std::array times = {modified, modified};
  check(::futimens(file.get(), times.data()), "set a time of modification");
}

Fd open_unchanged(BorrowedFd directory, const std::string& name) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  Fd file(::openat(directory.get(), name.c_str(), flags | O_NOATIME | O_CLOEXEC));
  return file ? std::move(file) : open_file(directory, name, flags);
}

Metadata read_metadata(BorrowedFd directory, const std::string& name, const struct stat& status) {
  Metadata metadata{status.st_mode, status.st_uid, status.st_gid, status.st_mtim};
  const std::string path = proc_path(directory) + "/" + name;
  for (const std::string& attribute : list_attributes(path)) {
    std::array<char, XATTR_SIZE_MAX> value;
    const ssize_t size = ::lgetxattr(path.c_str(), attribute.c_str(), value.data(), value.size());
    metadata.attributes[attribute].assign(value.data(), check(size, "read an extended attribute"));
  }
  return metadata;
}

Metadata read_metadata(BorrowedFd directory, const std::string& name, const struct stat& status,
                       BorrowedFd opened) {
  return opened && ::flistxattr(opened.get(), nullptr, 0) == 0
             ? Metadata{status.st_mode, status.st_uid, status.st_gid, status.st_mtim}
             : read_metadata(directory, name, status);
}

void write_metadata(BorrowedFd directory, const std::string& name, const Metadata& metadata,
                    Warnings& warnings) {
  write_metadata_but_time(directory, name, try_status_of(directory, name).value(), metadata,
                          warnings);
  const std::array times = {metadata.modified, metadata.modified};
  check(::utimensat(directory.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW),
        "set its time");
}

void write_metadata_but_time(BorrowedFd directory, const std::string& name,
                             const struct stat& status, const Metadata& metadata,
                             Warnings& warnings) {
  // Most files are created with the right owner and mode, and checking is cheaper than setting.
  const bool has_owner = status.st_uid == metadata.uid && status.st_gid == metadata.gid;
  // The owner comes first, because chown clears the set-id bits and file capabilities.
  mode_t permissions = metadata.mode & ALLPERMS;
  if (!has_owner && !write_owner(directory, name, metadata)) {
    permissions &= ~(S_ISUID | S_ISGID);
    warnings.add("owner", fmt::format("this user namespace lacks some of the image's owners, such "
                                      "as {}:{}, so root owns their files",
                                      metadata.uid, metadata.gid));
  }
  if (!S_ISLNK(metadata.mode) && (!has_owner || (status.st_mode & ALLPERMS) != permissions)) {
    check(::fchmodat(directory.get(), name.c_str(), permissions, 0), "set its mode");
  }
  for (const auto& [attribute, value] : metadata.attributes) {
    if (belongs_to_image(attribute)) {
      const WorkingDirectory entered(directory);
      write_attribute(name, attribute, value, warnings);
    }
  }
}

void remove_attributes(BorrowedFd directory, const std::string& name) {
  const WorkingDirectory entered(directory);
  for (const std::string& attribute : list_attributes(name)) {
    check(::lremovexattr(name.c_str(), attribute.c_str()), "remove an extended attribute");
  }
}

}  // namespace hutch::images
