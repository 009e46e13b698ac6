#include "images/layer/pack.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {
namespace {

class Packer {
 public:
  Packer(const LayerStack& stack, const Omissions& omissions, TarWriter& tar, Warnings& warnings)
      : stack_(stack),
        tar_(tar),
        warnings_(warnings),
        left_out_(omissions.trees.begin(), omissions.trees.end()) {
    const auto add_stubs = [&](Path path) {
      for (; !path.empty(); path.pop_back()) {
        made_for_mounts_.insert(path);
      }
    };
    for (const Path& mount_point : omissions.mount_points) {
      add_stubs(stack_.resolve(mount_point, LayerStack::Follow::all_links));
    }
    std::ranges::for_each(omissions.trees, add_stubs);
  }

  void add_contents(BorrowedFd directory, const Path& path) {
    std::vector<std::string> names = list_directory(directory);
    std::ranges::sort(names);
    for (const std::string& name : names) {
      if (!left_out_.contains(path / name)) {
        add(directory, path / name);
      }
    }
  }

 private:
  void add(BorrowedFd parent, const Path& path) {
    require_allowed_depth(path);
    const std::string& name = path.back();
    const struct stat status = try_status_of(parent, name).value();
    if (is_whiteout(status)) {
      add_marker(parent_of(path) / (std::string(whiteout_prefix) + name));
    } else if (name.starts_with(whiteout_prefix)) {
      warnings_.add("whiteout",
                    fmt::format("a layer cannot hold a name like {}, so it was left out",
                                quote(path_text(path))));
    } else if (!S_ISSOCK(status.st_mode) && !is_mount_stub(parent, path, status)) {
      add_entry(parent, path, status);
    }
  }

  void add_entry(BorrowedFd parent, const Path& path, const struct stat& status) {
    const std::string& name = path.back();
    TarEntry entry{.path = path_text(path),
                   .metadata = read_metadata(parent, name, status),
                   .hard_link = earlier_name(status, path),
                   .device = status.st_rdev};
    if (S_ISREG(status.st_mode) && !entry.hard_link) {
      FileSource content(open_file(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
      entry.size = content.bytes_left();
      tar_.add(entry, content);
      return;
    }
    if (S_ISLNK(status.st_mode)) {
      entry.symlink_target = read_link(parent, name);
    }
    tar_.add(entry);
    if (S_ISDIR(status.st_mode)) {
      const Fd directory = open_subdirectory(parent, name);
      if (is_opaque(directory, stack_.attributes()) && stack_.find_below_top(path)) {
        add_marker(path / std::string(opaque_marker));
      }
      add_contents(directory, path);
    }
  }

  void add_marker(const Path& path) { tar_.add({path_text(path), Metadata{S_IFREG | 0600}}); }

  std::optional<std::string> earlier_name(const struct stat& status, const Path& path) {
    if (S_ISDIR(status.st_mode) || status.st_nlink < 2) {
      return std::nullopt;
    }
    const auto [first, is_new] = first_names_.emplace(status.st_ino, path_text(path));
    return is_new ? std::nullopt : std::optional(first->second);
  }

  /// A mount point that the image lacks, or a new directory with nothing but such stubs in it.
  bool is_mount_stub(BorrowedFd parent, const Path& path, const struct stat& status) const {
    if (!made_for_mounts_.contains(path) || stack_.find_below_top(path)) {
      return false;
    }
    if (!S_ISDIR(status.st_mode)) {
      return S_ISREG(status.st_mode) && status.st_size == 0;
    }
    const Fd directory = open_subdirectory(parent, path.back());
    return std::ranges::all_of(list_directory(directory), [&](const std::string& name) {
      return left_out_.contains(path / name) ||
             is_mount_stub(directory, path / name, try_status_of(directory, name).value());
    });
  }

  const LayerStack& stack_;
  TarWriter& tar_;
  Warnings& warnings_;
  std::set<Path> left_out_;
  std::set<Path> made_for_mounts_;
  std::map<ino_t, std::string> first_names_;
};

}  // namespace

void pack_layer(const LayerStack& stack, const Omissions& omissions, TarWriter& tar,
                Warnings& warnings) {
  Packer(stack, omissions, tar, warnings).add_contents(stack.top(), {});
  tar.finish();
}

}  // namespace hutch::images
