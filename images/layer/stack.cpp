#include "images/layer/stack.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {
namespace {

constexpr int most_links = 40;

}  // namespace

Fd open_subdirectory(BorrowedFd parent, const std::string& name) {
  return open_file(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

Path LayerStack::resolve(const Path& path, Follow follow) const {
  Path resolved;
  std::vector<std::string> pending(path.rbegin(), path.rend());
  int links_left = most_links;
  while (!pending.empty()) {
    std::string name = std::move(pending.back());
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
    if (!node || !S_ISLNK(node->status.st_mode) ||
        (node->in_top_layer && follow == Follow::lower_links)) {
      continue;
    }
    if (--links_left < 0) {
      throw system_error(ELOOP, fmt::format("resolve {}", quote(path_text(path))));
    }
    const std::string target = read_link(node->directory, node->name);
    resolved.resize(target.starts_with('/') ? 0 : resolved.size() - 1);
    const std::vector<std::string_view> names = split(target, '/');
    pending.insert(pending.end(), names.rbegin(), names.rend());
  }
  return resolved;
}

std::optional<LayerStack::Node> LayerStack::find(const Path& path) const {
  return find_among(layers_.size(), path);
}

std::optional<LayerStack::Node> LayerStack::find_below_top(const Path& path) const {
  const std::size_t top = layers_.size() - 1;
  return look_in(top, path).covers ? std::nullopt : find_among(top, path);
}

std::optional<LayerStack::Node> LayerStack::find_among(std::size_t lowest_layers,
                                                       const Path& path) const {
  for (std::size_t layer = lowest_layers; layer-- > 0;) {
    Sighting sighting = look_in(layer, path);
    if (sighting.node) {
      return is_whiteout(sighting.node->status) ? std::nullopt : std::move(sighting.node);
    }
    if (sighting.covers) {
      break;
    }
  }
  return std::nullopt;
}

LayerStack::Sighting LayerStack::look_in(std::size_t layer, const Path& path) const {
  Sighting sighting;
  Fd directory = duplicate(layers_[layer]);
  for (std::size_t depth = 0; depth + 1 < path.size(); ++depth) {
    const auto status = try_status_of(directory, path[depth]);
    if (!status || !S_ISDIR(status->st_mode)) {
      sighting.covers = sighting.covers || status.has_value();
      return sighting;
    }
    directory = open_subdirectory(directory, path[depth]);
    sighting.covers = sighting.covers || is_opaque(directory, attributes_);
  }
  std::string name = path.empty() ? std::string(1, '.') : path.back();
  if (const auto status = try_status_of(directory, name)) {
    sighting.node =
        Node{std::move(directory), std::move(name), *status, layer + 1 == layers_.size()};
  }
  return sighting;
}

}  // namespace hutch::images
