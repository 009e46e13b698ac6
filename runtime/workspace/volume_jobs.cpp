#include "runtime/workspace/volume_jobs.hpp"

#include <linux/openat2.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <set>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/interruptible_lock.hpp"
#include "base/remove_tree.hpp"
#include "base/root.hpp"
#include "base/sync_tree.hpp"
#include "images/layer/merged.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/stack.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/walker.hpp"
#include "runtime/workspace/volume.hpp"

namespace hutch::workspace {
namespace {

using Inode = std::pair<dev_t, ino_t>;

constexpr copy::Options with_image_owners{.owners = copy::Options::Owners::all,
                                          .keeps_set_id = true};

/// Copies a directory of an image. A volume is on the host, so no file in it may grant rights:
/// devices are left out, and files lose their setuid and setgid bits and their capabilities.
class ImageCopier {
 public:
  explicit ImageCopier(BorrowedFd target)
      : target_(target),
        builder_(target, with_image_owners, [](const copy::Entry& entry, BorrowedFd file) {
          copy::copy_data(entry.original->file, file);
        }) {}

  void copy_top(const images::MergedEntry& directory) {
    builder_.add({copy::Kind::directory, "."});
    copy_contents(directory.contents, {});
    const copy::Original top{.file = directory.contents.parts().front(),
                             .status = directory.status};
    copy::set_metadata(target_, copy::describe(top, "."), with_image_owners);
    copy_attributes(top.file, ".", top.status, {});
  }

 private:
  void copy_contents(const images::MergedDirectory& directory, const images::Path& path) {
    copy::check_depth(path.size());
    for (const std::string& name : directory.names()) {
      throw_if_interrupted();
      if (const auto found = directory.find(name)) {
        copy_entry(*found, images::operator/(path, name));
      }
    }
  }

  void copy_entry(const images::MergedEntry& found, const images::Path& path) {
    const std::string& name = path.back();
    const bool is_file = S_ISREG(found.status.st_mode);
    const Fd file = is_file ? open_file(found.parent, name, O_RDONLY | O_NOFOLLOW) : Fd();
    const copy::Original original{found.parent, file, found.status};
    copy::Entry entry = copy::describe(original, name);
    if (entry.kind == copy::Kind::directory) {
      builder_.add(entry);
      copy_contents(found.contents, path);
      builder_.add({copy::Kind::leave});
      return copy_attributes(found.parent, name, found.status, path);
    }
    if (entry.kind == copy::Kind::device_or_socket) {
      return;
    }
    entry.attributes.permissions &= ~set_id_bits;
    if (entry.kind == copy::Kind::symlink) {
      entry.target = read_link(found.parent, name);
    } else if (found.status.st_nlink > 1) {
      const auto [first, is_new] = first_paths_.try_emplace(
          Inode(found.status.st_dev, found.status.st_ino), images::path_text(path));
      entry.kind = is_new ? entry.kind : copy::Kind::hard_link;
      entry.target = first->second;
    }
    builder_.add(entry);
    if (entry.kind == copy::Kind::file) {
      copy_attributes(found.parent, name, found.status, path);
    }
  }

  /// The builder would copy overlayfs's own attributes too.
  void copy_attributes(BorrowedFd parent, const std::string& name, const struct stat& status,
                       const images::Path& path) const {
    auto attributes = images::read_metadata(parent, name, status).attributes;
    attributes.erase("security.capability");
    const std::string text = images::path_text(path);
    for (const auto& [attribute, value] : attributes) {
      const Fd copied = open_resolving(target_, text, O_RDONLY, 0, RESOLVE_NO_SYMLINKS);
      check(copied.get(), "open the copy of {}", quote(text));
      check(::fsetxattr(copied.get(), attribute.c_str(), value.data(), value.size(), 0),
            "set the attribute {} of {}", quote(attribute), quote(text));
    }
  }

  BorrowedFd target_;
  copy::Builder builder_;
  std::map<Inode, std::string> first_paths_;
};

std::optional<images::MergedEntry> find_image_directory(const Fill& job) {
  std::vector<Fd> layers;
  layers.reserve(job.layers.size());
  for (const std::string& layer : job.layers) {
    layers.push_back(open_directory(current_directory, layer));
  }
  const images::LayerStack stack(std::move(layers), overlay_attributes(job.user_attributes));
  return stack.merged().find_directory(
      stack.resolve(images::parse_path(job.path), images::LayerStack::Follow::all_links));
}

/// The caller holds the volume's lock. Every step can be repeated.
void move_filling_into_place(BorrowedFd volume) {
  const Fd filling = try_open_file(volume, Volume::filling_name, O_RDONLY | O_DIRECTORY);
  if (!filling) {
    return;
  }
  const Fd files = open_directory(volume, Volume::files_name);
  const copy::Original top{.file = filling, .status = status_of(filling)};
  for (const std::string& name : list_directory(filling)) {
    // What a running sandbox has written meanwhile stays.
    if (::renameat2(filling.get(), name.c_str(), files.get(), name.c_str(), RENAME_NOREPLACE) < 0 &&
        errno != EEXIST) {
      fail_errno("move {} into the volume", quote(name));
    }
  }
  copy::Options options = with_image_owners;
  options.keeps_xattrs = true;
  copy::set_metadata(files, copy::describe(top, "."), options);
  remove_tree(volume, Volume::filling_name);
}

bool is_empty_volume(BorrowedFd volume) {
  return list_directory(open_directory(volume, Volume::files_name)).empty();
}

void measure_tree(BorrowedFd directory, std::size_t depth, std::set<Inode>& linked,
                  std::uint64_t& bytes) {
  constexpr std::uint64_t block_size = 512;
  for (const std::string& name : list_directory(directory)) {
    throw_if_interrupted();
    const auto status = try_status_of(directory, name);
    if (!status) {
      continue;
    }
    const bool is_directory = S_ISDIR(status->st_mode);
    if (is_directory || status->st_nlink == 1 ||
        linked.emplace(status->st_dev, status->st_ino).second) {
      bytes += status->st_blocks * block_size;
    }
    // What lies deeper is not counted, since an error here would keep a prune from deleting it.
    if (is_directory && depth < copy::default_max_depth) {
      if (const Fd below = images::try_open_below(directory, {&name, 1})) {
        measure_tree(below, depth + 1, linked, bytes);
      }
    }
  }
}

}  // namespace

Finished perform(const Fill& job) {
  const Fd volume = open_directory(current_directory, job.volume);
  const auto source = is_empty_volume(volume) ? find_image_directory(job) : std::nullopt;
  if (source) {
    const Fd draft = open_directory(current_directory, job.draft);
    ImageCopier(draft).copy_top(*source);
    if (job.syncs && !list_directory(draft).empty()) {
      sync_tree(draft);
    }
  }
  const FileLock lock = acquire_interruptibly(volume);
  move_filling_into_place(volume);
  if (source && is_empty_volume(volume)) {
    check(::renameat(AT_FDCWD, job.draft.c_str(), volume.get(), Volume::filling_name),
          "fill the volume");
    move_filling_into_place(volume);
    HUTCH_DEBUG("filled {} from the image", quote(job.volume));
  }
  return {};
}

Finished perform(const FinishFill& job) {
  const Fd volume = open_directory(current_directory, job.volume);
  const FileLock lock = acquire_interruptibly(volume);
  move_filling_into_place(volume);
  return {};
}

Measured perform(const Measure& job) {
  Measured measured;
  std::set<Inode> linked;
  if (const Fd top = try_open_file(current_directory, job.directory, O_RDONLY | O_DIRECTORY)) {
    measure_tree(top, 0, linked, measured.bytes);
  }
  return measured;
}

}  // namespace hutch::workspace
