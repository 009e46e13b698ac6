#include "runtime/container/overlay.hpp"

#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

Fd open_path(const std::string& directory) {
  return open_file(current_directory, directory, O_PATH | O_DIRECTORY);
}

/// overlayfs accepts only attached mounts, so each id-mapped copy is attached over its original.
void map_directories(const spec::Overlay& overlay, BorrowedFd user_namespace) {
  std::set<std::string> directories = {overlay.directory};
  for (const std::string& layer : overlay.layers) {
    directories.insert(split_path(layer).parent);
  }
  for (const std::string& directory : directories) {
    in_context(quote(directory), [&] {
      const MountTree mapped = MountTree::clone(current_directory, directory, MountScope::top);
      map_into_container(mapped, user_namespace, MountScope::top);
      mapped.attach(open_path(directory));
    });
  }
}

void set_filesystem_ids(uid_t id) {
  ::setfsgid(id);
  ::setfsuid(id);
}

}  // namespace

MountTree mount_overlay(const spec::Overlay& overlay, const std::string& mount_point,
                        const EarlyNamespaces& namespaces) {
  if (overlay.id_mapped) {
    map_directories(overlay, namespaces.user);
  }

  // Directories are named by descriptor. So 256 layers fit the page that the options must fit in,
  // no path needs escaping, and the container learns nothing of the host from its mount table.
  std::vector<Fd> open_directories;
  const auto number_of = [&](const std::string& directory) {
    return std::to_string(open_directories.emplace_back(open_path(directory)).get());
  };
  std::vector<std::string> lower;
  std::transform(overlay.layers.rbegin(), overlay.layers.rend(), std::back_inserter(lower),
                 number_of);
  // With index and metacopy off, each file in the upper directory is whole, so `commit` can read
  // it. Redirects let a directory of the image be renamed. The kernel has none with `userxattr`.
  const std::string options = fmt::format(
      "lowerdir={},upperdir={},workdir={},index=off,metacopy=off,{}{}", join(lower, ":"),
      number_of(overlay.directory + "/upper"), number_of(overlay.directory + "/work"),
      overlay.user_attributes ? "userxattr" : "redirect_dir=on",
      overlay.is_volatile ? ",volatile" : "");
  check(::chdir("/proc/self/fd"), "enter /proc/self/fd");

  // overlayfs writes with the ids of whoever mounted it, and those must have a place in the map.
  keep_capabilities_across_id_changes();
  set_filesystem_ids(namespaces.base);
  const int result = ::mount("overlay", mount_point.c_str(), "overlay", MS_NODEV, options.c_str());
  const int error_number = errno;
  set_filesystem_ids(0);
  constexpr std::string_view advice = "choose a --root on a local filesystem, such as ext4";
  if (result < 0) {
    throw with_advice(system_error(error_number, "mount the image's layers"), advice);
  }

  MountTree root = MountTree::clone(current_directory, mount_point, MountScope::top);
  struct statvfs status {};
  check(::fstatvfs(root.fd().get(), &status), "examine the root filesystem");
  if ((status.f_flag & ST_RDONLY) != 0) {
    fail(ErrorCode::failed, "overlayfs cannot write to {}; free some space there, or {}",
         quote(overlay.directory), advice);
  }
  check(::chdir("/"), "leave /proc/self/fd");
  HUTCH_DEBUG("mounted the overlay of {} layers", overlay.layers.size());
  return root;
}

void remove_volatile_mark(const spec::Overlay& overlay) {
  if (overlay.is_volatile) {
    remove_tree(current_directory, overlay.directory + "/work/work/incompat");
  }
}

}  // namespace hutch::container
