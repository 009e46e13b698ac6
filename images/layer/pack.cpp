#include "images/layer/pack.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/units.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/whiteout.hpp"
#include "images/limits.hpp"
#include "images/trust_bundles.hpp"

namespace hutch::images {
namespace {

/// Not every tool reads sparse entries. So a layer holds this much of its files' holes as zeros,
/// which takes little time, and most layers have no such entry.
constexpr std::uint64_t most_zeros = 64 << 20;
/// Go's reader takes a map of up to 1 MiB for a sparse file.
constexpr std::uint64_t most_extents = 32768;
constexpr std::uint64_t small_file_size = 64 << 10;

/// Returns the directories that hold the system's CA bundles.
std::set<Path> bundle_directories(const LayerStack& stack) {
  std::set<Path> directories;
  for (const char* bundle : system_bundles) {
    try {
      const Path path = stack.resolve(parse_path(bundle), LayerStack::Follow::all_links);
      directories.insert(path.empty() ? path : parent_of(path));
    } catch (const Error&) {
      // The path cannot be resolved, as with a loop of links.
    }
  }
  return directories;
}

class Packer {
 public:
  Packer(const LayerStack& stack, const Exclusions& exclusions, TarWriter& tar, Warnings& warnings,
         std::optional<std::int64_t> latest_time)
      : stack_(stack),
        tar_(tar),
        warnings_(warnings),
        latest_time_(latest_time),
        left_out_(exclusions.trees.begin(), exclusions.trees.end()),
        beside_bundles_(bundle_directories(stack)),
        made_for_mounts_(paths_made_for_mounts(stack, exclusions)) {}

  [[nodiscard]] Packed result() const { return result_; }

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
    const struct stat status = try_status_of(parent, path.back()).value();
    if (is_whiteout(status)) {
      add_marker(parent_of(path) / (std::string(whiteout_prefix) + path.back()));
    } else if (can_hold(path, status) && !is_mount_stub(parent, path, status)) {
      add_entry(parent, path, status);
      if (S_ISDIR(status.st_mode)) {
        add_directory_contents(open_subdirectory(parent, path.back()), path);
      }
    }
  }

  void add_directory_contents(BorrowedFd directory, const Path& path) {
    const bool renamed = was_renamed(directory);
    if ((renamed || is_opaque(directory, stack_.attributes())) && stack_.find_below_top(path)) {
      add_marker(path / std::string(opaque_marker));
    }
    if (renamed) {
      add_merged_contents(stack_.merged().find_directory(path).value().contents, path);
    } else {
      add_contents(directory, path);
    }
  }

  /// A layer cannot say that a directory was renamed, so it holds all of it under the new name.
  void add_merged_contents(const MergedDirectory& directory, const Path& path) {
    for (const std::string& name : directory.names()) {
      const Path child = path / name;
      const auto entry = left_out_.contains(child) ? std::nullopt : directory.find(name);
      if (entry && can_hold(child, entry->status)) {
        add_entry(entry->parent, child, entry->status);
        add_merged_contents(entry->contents, child);
      }
    }
  }

  [[nodiscard]] bool was_renamed(BorrowedFd directory) const {
    return !redirect_of(directory, stack_.attributes()).empty();
  }

  bool can_hold(const Path& path, const struct stat& status) {
    require_allowed_depth(path);
    if (path.back().starts_with(whiteout_prefix)) {
      warn_of_whiteout_name(path, warnings_);
      return false;
    }
    return !S_ISSOCK(status.st_mode);
  }

  /// A directory's contents are left to the caller.
  void add_entry(BorrowedFd parent, const Path& path, const struct stat& status) {
    const std::string& name = path.back();
    std::optional<std::string> hard_link = earlier_name(status, path);
    Fd file = S_ISREG(status.st_mode) && !hard_link ? open_unchanged(parent, name) : Fd();
    TarEntry entry{.path = path_text(path),
                   .metadata = read_metadata(parent, name, status, file),
                   .hard_link = std::move(hard_link),
                   .device = status.st_rdev};
    if (latest_time_ && entry.metadata.modified.tv_sec >= *latest_time_) {
      entry.metadata.modified = {*latest_time_, 0};
    }
    if (file) {
      entry.size = status.st_size;
      if (beside_bundles_.contains(parent_of(path)) && entry.size <= 2 * largest_bundle) {
        add_bundle(entry, file);
      } else {
        add_file(entry, std::move(file), status);
      }
      return;
    }
    if (S_ISLNK(status.st_mode)) {
      entry.symlink_target = read_link(parent, name);
    }
    tar_.add(entry);
  }

  /// A sandbox that rewrites or copies its CA bundle also writes the CAs that Hutch injected.
  void add_bundle(TarEntry entry, BorrowedFd file) {
    const std::string own = without_injected(read_all(file, 2 * largest_bundle));
    if (std::exchange(entry.size, own.size()) != own.size()) {
      result_ = Packed::edited;
    }
    tar_.add(entry, own);
  }

  void add_file(const TarEntry& entry, Fd file, const struct stat& status) {
    if (entry.size > size_left_) {
      fail(ErrorCode::invalid_argument, "with {}, the files are larger than the limit of {}",
           quote(entry.path), format_size(limits::layer_size));
    }
    size_left_ -= entry.size;
    // Looking for holes would double the system calls for a small file.
    const bool is_dense = entry.size <= small_file_size && status.st_blocks * 512 >= status.st_size;
    const std::vector<Extent> data =
        is_dense ? std::vector{Extent{0, entry.size}}
                 : data_extents(file, entry.size, entry.size / most_extents);
    std::uint64_t holes = entry.size;
    for (const Extent& extent : data) {
      holes -= extent.size;
    }
    if (holes > zeros_left_) {
      tar_.add_sparse(entry, file, data);
      return;
    }
    zeros_left_ -= holes;
    FileSource content(std::move(file), {.size = entry.size});
    tar_.add(entry, content);
  }

  void add_marker(const Path& path) { tar_.add({path_text(path), Metadata{S_IFREG | 0600}}); }

  std::optional<std::string> earlier_name(const struct stat& status, const Path& path) {
    if (S_ISDIR(status.st_mode) || status.st_nlink < 2) {
      return std::nullopt;
    }
    const auto [first, is_new] =
        first_names_.emplace(std::pair(status.st_dev, status.st_ino), path_text(path));
    return is_new ? std::nullopt : std::optional(first->second);
  }

  /// Returns true for a mount point that the image lacks, or a new directory that holds only those.
  bool is_mount_stub(BorrowedFd parent, const Path& path, const struct stat& status) const {
    if (!made_for_mounts_.contains(path) || stack_.find_below_top(path)) {
      return false;
    }
    if (!S_ISDIR(status.st_mode)) {
      return S_ISREG(status.st_mode) && status.st_size == 0;
    }
    const Fd directory = open_subdirectory(parent, path.back());
    return !was_renamed(directory) &&
           std::ranges::all_of(list_directory(directory), [&](const std::string& name) {
             return left_out_.contains(path / name) ||
                    is_mount_stub(directory, path / name, try_status_of(directory, name).value());
           });
  }

  const LayerStack& stack_;
  TarWriter& tar_;
  Warnings& warnings_;
  std::optional<std::int64_t> latest_time_;
  std::set<Path> left_out_;
  std::set<Path> beside_bundles_;
  std::set<Path> made_for_mounts_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
  std::uint64_t size_left_ = limits::layer_size;
  std::uint64_t zeros_left_ = most_zeros;
  Packed result_ = Packed::verbatim;
};

}  // namespace

std::set<Path> paths_made_for_mounts(const LayerStack& stack, const Exclusions& exclusions) {
  std::set<Path> paths;
  const auto add_with_parents = [&](Path path) {
    for (; !path.empty(); path.pop_back()) {
      paths.insert(path);
    }
  };
  for (const Path& mount_point : exclusions.mount_points) {
    add_with_parents(stack.resolve(mount_point, LayerStack::Follow::all_links));
  }
  std::ranges::for_each(exclusions.trees, add_with_parents);
  return paths;
}

Packed pack_layer(const LayerStack& stack, const Exclusions& exclusions, TarWriter& tar,
                  Warnings& warnings, std::optional<std::int64_t> latest_time) {
  Packer packer(stack, exclusions, tar, warnings, latest_time);
  packer.add_contents(stack.top(), {});
  tar.finish();
  return packer.result();
}

}  // namespace hutch::images
