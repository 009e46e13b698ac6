#include "images/build/source_tree.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/layer/metadata.hpp"
#include "images/limits.hpp"

namespace hutch::images {
namespace {

void push_names(std::string_view path, std::vector<std::string>& pending) {
  const std::vector<std::string_view> names = split(path, '/');
  pending.insert(pending.end(), names.rbegin(), names.rend());
}

void require_allowed_depth(const SourceNode& node) {
  std::size_t depth = 0;
  for (const SourceNode* above = node.parent.get(); above != nullptr; above = above->parent.get()) {
    ++depth;
  }
  if (depth > limits::path_depth) {
    fail(ErrorCode::invalid_argument, "it is deeper than the limit of {} directories",
         limits::path_depth);
  }
}

}  // namespace

SourceTree::SourceTree(const Origin& origin)
    : ignored_(parse_rules(origin.ignored)),
      store_(try_status_of(current_directory, origin.store).value()) {
  set_root(MergedDirectory(open_directory(current_directory, origin.directory)));
}

SourceTree::SourceTree(MergedDirectory layers) {
  set_root(std::move(layers));
}

void SourceTree::set_root(MergedDirectory contents) {
  MergedEntry root{.contents = std::move(contents)};
  if (!root.contents.parts().empty()) {
    root.parent = root.contents.parts().front();
    root.status = status_of(root.parent);
  }
  // The mode of a context's own directory depends on where it was checked out or unpacked.
  if (is_context() || !root.parent) {
    root.status.st_mode = S_IFDIR | 0755;
  }
  root_ = std::make_shared<SourceNode>(SourceNode{{}, ".", std::move(root), Matcher(ignored_)});
}

SourceNode::Pointer SourceTree::child(const SourceNode::Pointer& directory,
                                      const std::string& name) const {
  const bool is_ignored = directory->ignored.matches(name);
  if (is_ignored && directory->ignored.settles(name, true)) {
    return nullptr;
  }
  std::optional<MergedEntry> found = directory->found.contents.find(name);
  if (!found) {
    return nullptr;
  }
  const auto node = std::make_shared<SourceNode>(SourceNode{directory, name, std::move(*found)});
  if (!node->is_directory()) {
    return is_ignored ? nullptr : node;
  }
  const struct stat& status = node->found.status;
  if (store_ && status.st_dev == store_->st_dev && status.st_ino == store_->st_ino) {
    return nullptr;
  }
  require_allowed_depth(*node);
  node->ignored = directory->ignored.enter(name);
  return node;
}

SourceNode::Pointer SourceTree::resolve(std::string_view path) const {
  return resolve(path, root_);
}

SourceNode::Pointer SourceTree::resolve(std::string_view path,
                                        SourceNode::Pointer directory) const {
  constexpr int longest_chain = 40;
  SourceNode::Pointer reached = std::move(directory);
  std::vector<std::string> pending;
  push_names(path, pending);
  for (int links = 0; reached && !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name == ".." && reached->parent) {
      reached = reached->parent;
    }
    if (name.empty() || name == "." || name == "..") {
      continue;
    }
    reached = child(reached, name);
    if (reached && S_ISLNK(reached->found.status.st_mode)) {
      if (++links > longest_chain) {
        throw system_error(ELOOP, fmt::format("resolve {}", quote(path)));
      }
      const std::string target = read_link(reached->found.parent, name);
      push_names(target, pending);
      reached = target.starts_with('/') ? root_ : reached->parent;
    }
  }
  return reached;
}

std::optional<std::string> SourceTree::try_read_file(const std::string& path,
                                                     std::size_t limit) const {
  return in_context(quote(path), [&]() -> std::optional<std::string> {
    const SourceNode::Pointer file = resolve(path);
    struct stat status {};
    return file ? std::optional(read_all(open_regular_file(*file, status), limit)) : std::nullopt;
  });
}

Fd open_regular_file(const SourceNode& file, struct stat& status) {
  if (S_ISREG(file.found.status.st_mode)) {
    Fd opened = open_unchanged(file.found.parent, file.name);
    status = status_of(opened);
    if (S_ISREG(status.st_mode)) {
      return opened;
    }
  }
  fail(ErrorCode::invalid_argument, "it is not a regular file");
}

}  // namespace hutch::images
