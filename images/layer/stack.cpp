#include "images/layer/stack.hpp"

#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/whiteout.hpp"
#include "images/stream/sparse_file.hpp"

namespace hutch::images {
namespace {

constexpr int most_links = 40;

/// An entry of one layer, which may be a whiteout.
struct Entry {
  Fd directory;
  std::string name;
  struct stat status;

  [[nodiscard]] Node node(Metadata metadata, bool in_top_layer) const {
    return {std::move(metadata), status.st_ino, status.st_rdev,
            S_ISLNK(status.st_mode) ? read_link(directory, name) : "", in_top_layer};
  }
};

struct Lookup {
  std::optional<Entry> entry;
  /// A parent of the path hides the layers further down.
  bool covers = false;
  /// Where the layers further down have the path, if one of its parents was renamed.
  std::optional<Path> original;

  /// `path` has a parent at `depth` that overlayfs has given this redirect.
  void follow(const std::string& redirect, const Path& path, std::size_t depth) {
    Path& lower = original ? *original : original.emplace(path);
    const auto renamed = lower.end() - std::ssize(path) + static_cast<std::ptrdiff_t>(depth);
    if (!redirect.starts_with('/')) {
      *renamed = redirect;
      return;
    }
    Path from_root = parse_path(redirect);
    from_root.insert(from_root.end(), renamed + 1, lower.end());
    lower = std::move(from_root);
    covers = false;
  }
};

Lookup look_in(BorrowedFd layer, const Path& path, OverlayAttributes attributes,
               bool follows_renames = false) {
  Lookup lookup;
  Fd directory = duplicate(layer);
  for (std::size_t depth = 0; depth + 1 < path.size(); ++depth) {
    const auto status = try_status_of(directory, path[depth]);
    if (!status || !S_ISDIR(status->st_mode)) {
      lookup.covers = lookup.covers || status.has_value();
      return lookup;
    }
    directory = open_subdirectory(directory, path[depth]);
    if (const std::string redirect = follows_renames ? redirect_of(directory, attributes) : "";
        !redirect.empty()) {
      lookup.follow(redirect, path, depth);
    }
    lookup.covers = lookup.covers || is_opaque(directory, attributes);
  }
  std::string name = path.empty() ? std::string(1, '.') : path.back();
  if (const auto status = try_status_of(directory, name)) {
    lookup.entry = Entry{std::move(directory), std::move(name), *status};
  }
  return lookup;
}

class LayerDirectories final : public LowerLayers {
 public:
  LayerDirectories(std::vector<Fd> layers, OverlayAttributes attributes)
      : layers_(std::move(layers)), attributes_(attributes) {}

  std::optional<Node> find(const Path& path) override {
    const std::optional<Entry> entry = find_entry(path);
    if (!entry) {
      return std::nullopt;
    }
    return entry->node(read_metadata(entry->directory, entry->name, entry->status), false);
  }

  std::vector<Path> list_root() override {
    std::vector<Path> paths;
    for (const Fd& layer : layers_) {
      for (std::string& name : list_directory(layer)) {
        paths.push_back({std::move(name)});
      }
    }
    return paths;
  }

  std::vector<Path> names_of(const Path& path) override {
    const struct stat status = find_entry(path).value().status;
    if (status.st_nlink == 1) {
      return {path};
    }
    if (hard_links_.empty()) {
      for (const Fd& layer : layers_) {
        collect_hard_links(layer, {});
      }
    }
    return hard_links_[status.st_ino];
  }

  void copy_content(const Path& path, BorrowedFd file) override {
    const Entry entry = find_entry(path).value();
    if (!S_ISREG(entry.status.st_mode)) {
      fail(ErrorCode::invalid_argument, "{} is not a regular file", quote(path_text(path)));
    }
    copy_sparse(open_file(entry.directory, entry.name, O_RDONLY | O_NOFOLLOW), file);
  }

 private:
  [[nodiscard]] std::optional<Entry> find_entry(Path path) const {
    for (std::size_t layer = layers_.size(); layer-- > 0;) {
      Lookup lookup = look_in(layers_[layer], path, attributes_, layer > 0);
      if (lookup.entry) {
        return is_whiteout(lookup.entry->status) ? std::nullopt : std::move(lookup.entry);
      }
      if (lookup.covers) {
        break;
      }
      if (lookup.original) {
        path = std::move(*lookup.original);
      }
    }
    return std::nullopt;
  }

  void collect_hard_links(BorrowedFd directory, const Path& path) {
    for (const std::string& name : list_directory(directory)) {
      const struct stat status = try_status_of(directory, name).value();
      if (S_ISDIR(status.st_mode)) {
        collect_hard_links(open_subdirectory(directory, name), path / name);
      } else if (status.st_nlink > 1) {
        hard_links_[status.st_ino].push_back(path / name);
      }
    }
  }

  std::vector<Fd> layers_;
  OverlayAttributes attributes_;
  /// Empty until it is first needed.
  std::map<ino_t, std::vector<Path>> hard_links_;
};

}  // namespace

std::unique_ptr<LowerLayers> make_lower_layers(std::vector<Fd> layers,
                                               OverlayAttributes attributes) {
  return std::make_unique<LayerDirectories>(std::move(layers), attributes);
}

Fd open_subdirectory(BorrowedFd parent, const std::string& name) {
  return open_file(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

Fd try_open_below(BorrowedFd directory, std::span<const std::string> names) {
  constexpr int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd reached(::openat(directory.get(), names.empty() ? "." : names.front().c_str(), flags));
  for (std::size_t depth = 1; reached && depth < names.size(); ++depth) {
    reached = Fd(::openat(reached.get(), names[depth].c_str(), flags));
  }
  return reached;
}

std::optional<Path> lower_directory(BorrowedFd layer, const Path& directory,
                                    OverlayAttributes attributes) {
  const Lookup lookup = look_in(layer, directory / ".", attributes, true);
  if (lookup.covers) {
    return std::nullopt;
  }
  return lookup.original ? parent_of(*lookup.original) : directory;
}

LayerStack::LayerStack(std::vector<Fd> layers, OverlayAttributes attributes)
    : directories_(layers.begin(), layers.end()),
      top_(std::move(layers.back())),
      attributes_(attributes) {
  layers.pop_back();
  lower_ = make_lower_layers(std::move(layers), attributes);
}

Path LayerStack::resolve(const Path& path, Follow follow) const {
  Path resolved;
  std::vector<std::string> pending(path.rbegin(), path.rend());
  int links_left = most_links;
  while (!pending.empty()) {
    std::string name = pending.back();
    pending.pop_back();
    if (name == ".." && !resolved.empty()) {
      resolved.pop_back();
    }
    if (name.empty() || name == "." || name == "..") {
      continue;
    }
    resolved.push_back(std::move(name));
    require_allowed_depth(resolved);

    const std::optional<Node> node = find(resolved);
    if (!node || !S_ISLNK(node->metadata.mode) ||
        (node->in_top_layer && follow == Follow::lower_links)) {
      continue;
    }
    if (--links_left < 0) {
      throw system_error(ELOOP, fmt::format("resolve {}", quote(path_text(path))));
    }
    const std::string& target = node->symlink_target;
    resolved.resize(target.starts_with('/') ? 0 : resolved.size() - 1);
    const std::vector<std::string_view> names = split(target, '/');
    pending.insert(pending.end(), names.rbegin(), names.rend());
  }
  return resolved;
}

std::optional<Node> LayerStack::find(const Path& path) const {
  const auto [entry, covers, original] = look_in(top_, path, attributes_, may_have_renames());
  if (!entry) {
    return covers ? std::nullopt : lower_->find(original ? *original : path);
  }
  if (is_whiteout(entry->status)) {
    return std::nullopt;
  }
  const struct stat& status = entry->status;
  return entry->node({status.st_mode, status.st_uid, status.st_gid, status.st_mtim}, true);
}

std::optional<Node> LayerStack::find_below_top(const Path& path) const {
  const std::optional<Path> lower = lower_path(path);
  return lower ? lower_->find(*lower) : std::nullopt;
}

std::optional<Path> LayerStack::lower_path(const Path& path) const {
  const Lookup lookup = look_in(top_, path, attributes_, may_have_renames());
  return lookup.covers ? std::nullopt : std::optional(lookup.original.value_or(path));
}

}  // namespace hutch::images
