#include "images/layer/path.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/limits.hpp"

namespace hutch::images {

Path parse_path(std::string_view text) {
  Path path;
  for (const std::string_view name : split(text, '/')) {
    if (name == "..") {
      if (path.empty()) {
        fail(ErrorCode::invalid_argument, "the path {} leads out of the root", quote(text));
      }
      path.pop_back();
    } else if (!name.empty() && name != ".") {
      path.emplace_back(name);
      require_allowed_depth(path);
    }
  }
  return path;
}

std::string path_text(const Path& path) {
  return path.empty() ? "." : join(path, "/");
}

Path operator/(Path parent, std::string name) {
  parent.push_back(std::move(name));
  return parent;
}

Path parent_of(const Path& path) {
  return {path.begin(), path.end() - 1};
}

void require_allowed_depth(const Path& path) {
  if (path.size() > limits::path_depth) {
    fail(ErrorCode::invalid_argument, "a path is deeper than the limit of {} directories",
         limits::path_depth);
  }
}

}  // namespace hutch::images
