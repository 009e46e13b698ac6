#include "runtime/workspace/layer_jobs.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "images/layer/stack.hpp"
#include "images/layer/whiteout.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/walker.hpp"

namespace hutch::workspace {
namespace {

// Up to these, a copy takes about as long as mounting a layer.
constexpr std::size_t most_copied_entries = 64;
constexpr std::uint64_t most_copied_bytes = 1 << 20;
constexpr auto attributes_of_layers = images::OverlayAttributes::trusted;

/// The attributes by which overlayfs ties an entry to the layers below it.
std::vector<std::string> overlay_marks() {
  std::vector<std::string> marks;
  for (const char* name : {"opaque", "redirect", "origin", "impure", "uuid"}) {
    marks.push_back(images::overlay_attribute(name, attributes_of_layers));
  }
  return marks;
}

copy::Options exact_without(std::span<const std::string> marks) {
  copy::Options options = options_for(CloneMode::exact);
  options.dropped_xattrs = marks;
  return options;
}

/// overlayfs links its whiteouts to each other, which no program sees.
bool has_several_names(const struct stat& status) {
  return !S_ISDIR(status.st_mode) && status.st_nlink > 1 && !images::is_whiteout(status);
}

struct Survey {
  /// These two leave out the files with several names.
  std::size_t entries = 0;
  std::uint64_t bytes = 0;
  bool has_whiteout = false;
  /// The directories that have a file with several names somewhere below them.
  std::set<ino_t> above_links;

  /// Returns whether `directory` is one of `above_links`.
  bool add(BorrowedFd directory, std::size_t depth) {
    copy::check_depth(depth);
    bool has_links = false;
    for (const std::string& name : list_directory(directory)) {
      throw_if_interrupted();
      const struct stat status = try_status_of(directory, name).value();
      has_whiteout = has_whiteout || images::is_whiteout(status);
      if (has_several_names(status)) {
        has_links = true;
        continue;
      }
      ++entries;
      bytes += S_ISREG(status.st_mode) ? status.st_blocks * S_BLKSIZE : 0;
      if (S_ISDIR(status.st_mode) && add(images::open_subdirectory(directory, name), depth + 1)) {
        above_links.insert(status.st_ino);
        has_links = true;
      }
    }
    return has_links;
  }
};

/// Moves the files with several names from `layer` to the same places in `top`. The directories on
/// the way are then in both, with the same metadata.
void move_links_up(BorrowedFd layer, BorrowedFd top, const Survey& survey,
                   const copy::Options& options) {
  const copy::Original original{.file = layer, .status = status_of(layer)};
  for (const std::string& name : list_directory(layer)) {
    const struct stat status = try_status_of(layer, name).value();
    if (has_several_names(status)) {
      check(::renameat(layer.get(), name.c_str(), top.get(), name.c_str()), "move {}", quote(name));
    } else if (S_ISDIR(status.st_mode) && survey.above_links.contains(status.st_ino)) {
      move_links_up(images::open_subdirectory(layer, name), ensure_directory(top, name, 0700),
                    survey, options);
    }
  }
  // The layer's own times have changed, but overlayfs shows those of `top`.
  copy::set_metadata(top, copy::describe(original, "."), options);
}

/// Whether `directory` shows the entries of `beneath` that it does not hide.
bool merges_with(const images::MergedDirectory& directory, const images::MergedDirectory& beneath) {
  return !beneath.parts().empty() &&
         copy::same_inode(status_of(directory.parts().back()), status_of(beneath.parts().back()));
}

/// Writes one layer that has the same effect on an image as several.
class Squasher {
 public:
  explicit Squasher(BorrowedFd target)
      : marks_(overlay_marks()),
        options_(exact_without(marks_)),
        builder_(target, options_, [](const copy::Entry& entry, BorrowedFd file) {
          copy::copy_data(entry.original->file, file);
        }) {}

  /// With `links`, the regular files of the highest layer are linked and not copied.
  void copy_top(const images::MergedDirectory& all, const images::MergedDirectory& image,
                BorrowedFd target, bool links) {
    const BorrowedFd highest = all.parts().front();
    const copy::Original top{.file = highest, .status = status_of(highest)};
    builder_.add({copy::Kind::directory, "."});
    copy_changes(all, image, links ? highest : BorrowedFd(), target, {});
    copy::set_metadata(target, copy::describe(top, "."), options_);
  }

 private:
  /// `beneath` is the part of `directory` that the image has in this place. It may be empty.
  /// `linked` is the part whose files are linked, if there is one.
  void copy_changes(const images::MergedDirectory& directory,
                    const images::MergedDirectory& beneath, BorrowedFd linked, BorrowedFd target,
                    const images::Path& path) {
    copy::check_depth(path.size());
    const std::span<const Fd> parts = directory.parts();
    std::set<std::string> names;
    for (const Fd& part : parts.first(parts.size() - beneath.parts().size())) {
      std::ranges::move(list_directory(part), std::inserter(names, names.end()));
    }
    for (const std::string& name : names) {
      throw_if_interrupted();
      const auto found = directory.find(name);
      const auto covered = beneath.find(name);
      if (found && S_ISDIR(found->status.st_mode)) {
        const Fd below = linked ? images::try_open_below(linked, {&name, 1}) : Fd();
        copy_directory(*found, covered, below, target, images::operator/(path, name));
      } else if (found && linked && S_ISREG(found->status.st_mode) && try_status_of(linked, name)) {
        link_file(linked, target, name);
      } else if (found) {
        copy_file(*found, images::operator/(path, name));
      } else if (covered) {
        images::make_whiteout(target, name);
      }
    }
  }

  /// A directory of the image that was renamed is copied whole, as for a commit.
  void copy_directory(const images::MergedEntry& found,
                      const std::optional<images::MergedEntry>& covered, BorrowedFd linked,
                      BorrowedFd parent, const images::Path& path) {
    static const images::MergedDirectory nothing;
    const copy::Original original{found.parent, found.contents.parts().front(), found.status};
    builder_.add(copy::describe(original, path.back()));
    const Fd target = images::open_subdirectory(parent, path.back());
    const bool merges = covered && merges_with(found.contents, covered->contents);
    if (covered && !merges) {
      images::make_opaque(target, attributes_of_layers);
    }
    copy_changes(found.contents, merges ? covered->contents : nothing, linked, target, path);
    builder_.add({copy::Kind::leave});
  }

  static void link_file(BorrowedFd from, BorrowedFd to, const std::string& name) {
    check(::linkat(from.get(), name.c_str(), to.get(), name.c_str(), 0), "link {}", quote(name));
    // A file that was copied up names its origin, which would mean nothing in another overlay.
    const std::string origin = images::overlay_attribute("origin", attributes_of_layers);
    ::lremovexattr(fmt::format("{}/{}", proc_path(to), name).c_str(), origin.c_str());
  }

  void copy_file(const images::MergedEntry& found, const images::Path& path) {
    const struct stat& status = found.status;
    const Fd file = S_ISREG(status.st_mode)
                        ? open_file(found.parent, path.back(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
                        : Fd();
    const copy::Original original{found.parent, file, status};
    copy::Entry entry = copy::describe(original, path.back());
    if (has_several_names(status)) {
      entry.target =
          first_paths_.try_emplace({status.st_dev, status.st_ino}, images::path_text(path))
              .first->second;
      entry.kind = entry.target == images::path_text(path) ? entry.kind : copy::Kind::hard_link;
    }
    if (entry.kind == copy::Kind::symlink) {
      entry.target = read_link(found.parent, path.back());
    }
    builder_.add(entry);
  }

  std::vector<std::string> marks_;
  copy::Options options_;
  copy::Builder builder_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_paths_;
};

}  // namespace

bool try_move_to_layer(const std::string& tree, const std::string& layer, TreeKind kind) {
  const Fd files = open_directory(current_directory, tree);
  Survey survey;
  survey.add(files, 0);
  if ((survey.entries <= most_copied_entries && survey.bytes <= most_copied_bytes) ||
      (kind == TreeKind::plain && survey.has_whiteout)) {
    return false;
  }
  check(::rename(tree.c_str(), layer.c_str()), "move {}", quote(tree));
  const std::vector<std::string> marks = overlay_marks();
  move_links_up(files, ensure_directory(current_directory, tree, 0700), survey,
                exact_without(marks));
  return true;
}

void clone_with_layers(const Clone::Tree& tree) {
  std::vector<std::string> all = tree.image;
  all.insert(all.end(), tree.layers.begin(), tree.layers.end());
  all.push_back(tree.from);
  const Fd target = open_directory(current_directory, tree.to);
  Squasher(target).copy_top(images::MergedDirectory::open(all, attributes_of_layers),
                            images::MergedDirectory::open(tree.image, attributes_of_layers), target,
                            tree.mode == CloneMode::linked);
}

}  // namespace hutch::workspace
