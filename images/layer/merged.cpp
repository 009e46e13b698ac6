#include "images/layer/merged.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/layer/stack.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {

MergedDirectory::MergedDirectory(Fd plain) : layers_{0} {
  parts_.push_back(std::move(plain));
}

MergedDirectory::MergedDirectory(const std::vector<BorrowedFd>& layers,
                                 OverlayAttributes attributes)
    : attributes_(attributes) {
  const auto roots = std::make_shared<std::vector<Fd>>();
  for (const BorrowedFd layer : layers) {
    layers_.insert(layers_.begin(), roots->size());
    parts_.insert(parts_.begin(), duplicate(layer));
    roots->push_back(duplicate(layer));
  }
  roots_ = roots;
}

MergedDirectory MergedDirectory::open(const std::vector<std::string>& layers,
                                      OverlayAttributes attributes) {
  std::vector<Fd> roots;
  roots.reserve(layers.size());
  for (const std::string& layer : layers) {
    roots.push_back(open_directory(current_directory, layer));
  }
  return {std::vector<BorrowedFd>(roots.begin(), roots.end()), attributes};
}

std::set<std::string> MergedDirectory::names() const {
  std::set<std::string> all;
  for (const Fd& part : parts_) {
    std::ranges::move(list_directory(part), std::inserter(all, all.end()));
  }
  return all;
}

std::optional<MergedEntry> MergedDirectory::find(const std::string& name) const {
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    if (const auto status = try_status_of(parts_[part], name)) {
      if (is_whiteout(*status)) {
        break;
      }
      return MergedEntry{*status, parts_[part],
                         S_ISDIR(status->st_mode) ? merge(part, name) : MergedDirectory()};
    }
  }
  return std::nullopt;
}

std::optional<MergedEntry> MergedDirectory::find_directory(const Path& path) const {
  std::optional<MergedEntry> reached;
  for (const std::string& name : path) {
    reached = (reached ? reached->contents : *this).find(name);
    if (!reached || !S_ISDIR(reached->status.st_mode)) {
      return std::nullopt;
    }
    reached->parent = {};
  }
  return reached;
}

MergedDirectory MergedDirectory::merge(std::size_t first_part, std::string name) const {
  MergedDirectory merged;
  merged.attributes_ = attributes_;
  merged.roots_ = roots_;
  for (std::size_t part = first_part; part < parts_.size(); ++part) {
    const auto status = try_status_of(parts_[part], name);
    if (!status) {
      continue;
    }
    if (!S_ISDIR(status->st_mode)) {
      break;
    }
    const BorrowedFd found = merged.parts_.emplace_back(open_subdirectory(parts_[part], name));
    merged.layers_.push_back(layers_[part]);
    if (!attributes_ || is_opaque(found, *attributes_)) {
      break;
    }
    const std::size_t layer = merged.layers_.back();
    const std::string old_name = layer > 0 ? redirect_of(found, *attributes_) : "";
    if (old_name.starts_with('/')) {
      merged.add_parts_below(layer, parse_path(old_name));
      break;
    }
    name = old_name.empty() ? name : old_name;
  }
  return merged;
}

// Each layer is searched once, as in the kernel. A sandbox could make a recursion take very long.
void MergedDirectory::add_parts_below(std::size_t layer, Path path) {
  while (layer-- > 0 && !path.empty()) {
    const BorrowedFd root = roots_->at(layer);
    if (Fd found = try_open_below(root, path)) {
      parts_.push_back(std::move(found));
      layers_.push_back(layer);
    } else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
      fail_errno("open {}", quote(path_text(path)));
    }
    path = lower_directory(root, path, attributes_.value()).value_or(Path());
  }
}

}  // namespace hutch::images
