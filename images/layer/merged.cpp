#include "images/layer/merged.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "images/layer/stack.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {

MergedDirectory::MergedDirectory(Fd plain) {
  parts_.push_back(std::move(plain));
}

MergedDirectory::MergedDirectory(const std::vector<BorrowedFd>& layers,
                                 OverlayAttributes attributes)
    : attributes_(attributes) {
  const auto lower = std::make_shared<MergedDirectory>();
  lower->attributes_ = attributes;
  for (std::size_t layer = layers.size(); layer-- > 0;) {
    if (!parts_.empty()) {
      lower->parts_.push_back(duplicate(layers[layer]));
    }
    parts_.push_back(duplicate(layers[layer]));
  }
  lower_root_ = lower;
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
  merged.lower_root_ = lower_root_;
  for (std::size_t part = first_part; part < parts_.size(); ++part) {
    const auto status = try_status_of(parts_[part], name);
    if (!status) {
      continue;
    }
    if (!S_ISDIR(status->st_mode)) {
      break;
    }
    const BorrowedFd found = merged.parts_.emplace_back(open_subdirectory(parts_[part], name));
    if (!attributes_ || is_opaque(found, *attributes_)) {
      break;
    }
    const std::string old_name = part == 0 && lower_root_ ? redirect_of(found, *attributes_) : "";
    if (old_name.starts_with('/')) {
      if (auto original = lower_root_->find_directory(parse_path(old_name))) {
        std::ranges::move(original->contents.parts_, std::back_inserter(merged.parts_));
      }
      break;
    }
    name = old_name.empty() ? name : old_name;
  }
  return merged;
}

}  // namespace hutch::images
