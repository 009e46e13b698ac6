#include "tests/images/support/tree.hpp"

#include <endian.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/store.hpp"

namespace hutch::test {
namespace {

std::string describe_content(const std::string& path, const struct stat& status) {
  switch (status.st_mode & S_IFMT) {
    case S_IFREG: {
      const std::string content = read_file(current_directory, path);
      return " " + (content.size() <= 32 ? quote(content) : images::Digest::of(content).brief());
    }
    case S_IFLNK:
      return " -> " + read_link(current_directory, path);
    case S_IFCHR:
    case S_IFBLK:
      return fmt::format(" {},{}", major(status.st_rdev), minor(status.st_rdev));
    default:
      return "";
  }
}

/// Seen from outside its user namespace, a file capability names the root user that it is for.
std::string as_seen_inside(std::string capability, uid_t first_id) {
  vfs_ns_cap_data data{};
  if (capability.size() == sizeof data) {
    std::memcpy(&data, capability.data(), sizeof data);
    if (le32toh(data.rootid) == first_id) {
      data.magic_etc ^= htole32(VFS_CAP_REVISION_3 ^ VFS_CAP_REVISION_2);
      capability.assign(reinterpret_cast<const char*>(&data), XATTR_CAPS_SZ_2);
    }
  }
  return capability;
}

std::string describe_attributes(const std::string& path, uid_t first_id) {
  std::array<char, 4096> names{};
  std::array<char, 4096> value{};
  const std::size_t size =
      check(::llistxattr(path.c_str(), names.data(), names.size()), "list attributes");
  std::vector<std::string_view> sorted = split({names.data(), size}, '\0');
  std::ranges::sort(sorted);
  std::string text;
  for (const std::string_view name : sorted) {
    if (!name.empty() && name != "security.selinux") {
      const std::size_t value_size = check(
          ::lgetxattr(path.c_str(), name.data(), value.data(), value.size()), "read {}", name);
      const std::string bytes(value.data(), value_size);
      text += fmt::format(
          " {}={}", name,
          printable(name == "security.capability" ? as_seen_inside(bytes, first_id) : bytes));
    }
  }
  return text;
}

struct Walk {
  std::string top;
  uid_t first_id;
  Tree tree;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names;

  void add_contents(const std::string& prefix) {
    auto names = list_directory(open_directory(current_directory, top + "/" + prefix));
    std::ranges::sort(names);
    for (const std::string& name : names) {
      add(prefix + name);
    }
  }

  void add(const std::string& name) {
    static const std::map<mode_t, std::string_view> types = {
        {S_IFREG, "file"}, {S_IFDIR, "dir"},   {S_IFLNK, "link"},   {S_IFIFO, "fifo"},
        {S_IFCHR, "char"}, {S_IFBLK, "block"}, {S_IFSOCK, "socket"}};
    const std::string path = top + "/" + name;
    const auto status = try_status_of(current_directory, path);
    if (!status) {
      tree[name] = "listed, but not there";
      return;
    }
    tree[name] = fmt::format("{} {:o} {}:{}{}{}", types.at(status->st_mode & S_IFMT),
                             status->st_mode & ALLPERMS, status->st_uid - first_id,
                             status->st_gid - first_id, describe_content(path, *status),
                             describe_attributes(path, first_id));
    if (S_ISDIR(status->st_mode)) {
      add_contents(name + "/");
    } else if (const auto [first, is_new] =
                   first_names.emplace(std::pair(status->st_dev, status->st_ino), name);
               !is_new) {
      tree[name] += " = " + first->second;
    }
  }
};

std::vector<Fd> open_layers(const std::string& store, const std::string& name) {
  const images::Image image = images::Store(StoreDirectory::open(store), {})
                                  .acquire({name, images::PullPolicy::never})
                                  .image;
  std::vector<Fd> layers;
  for (const std::string& layer : image.layers) {
    layers.push_back(open_directory(current_directory, layer));
  }
  return layers;
}

/// Descriptors have short paths, which keeps many layers within the one page that options get.
/// Without an upper directory overlayfs wants two lower ones, hence `empty`.
std::string overlay_options(const std::vector<Fd>& layers, const TempDir& empty) {
  std::string lower = empty.path();
  for (const Fd& layer : layers) {
    lower.insert(0, proc_path(layer) + ":");
  }
  return "lowerdir=" + lower;
}

}  // namespace

Tree describe_tree(const std::string& directory, uid_t first_id) {
  Walk walk{directory, first_id};
  walk.add_contents("");
  return walk.tree;
}

Mount::Mount(const char* type, const std::string& options) {
  check(::mount(type, path().c_str(), type, MS_NODEV, options.c_str()), "mount {}", type);
}

Mount::~Mount() {
  ::umount2(path().c_str(), MNT_DETACH);
}

MountedImage::MountedImage(const std::string& store, const std::string& image)
    : mount_("overlay", overlay_options(open_layers(store, image), empty_)) {}

std::string MountedImage::operator/(const std::string& name) const {
  return mount_.path() + "/" + name;
}

struct stat MountedImage::status(const std::string& name) const {
  return try_status_of(current_directory, *this / name).value();
}

}  // namespace hutch::test
