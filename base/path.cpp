#include "base/path.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

std::string_view without_final_slashes(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

}  // namespace

std::string clean_path(std::string_view path) {
  std::string clean;
  for (const std::string_view name : split(path, '/')) {
    if (name == "..") {
      clean.erase(std::min(clean.rfind('/'), clean.size()));
    } else if (!name.empty() && name != ".") {
      clean.append("/").append(name);
    }
  }
  return clean.empty() ? "/" : clean;
}

bool is_at_or_below(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

PathParts split_path(std::string_view path) {
  const std::string_view top = path.starts_with('/') ? "/" : ".";
  path = without_final_slashes(path);
  const std::size_t name_start = path.rfind('/') + 1;
  const std::string_view parent = without_final_slashes(path.substr(0, name_start));
  return {std::string(parent.empty() ? top : parent),
          std::string(path.empty() ? "." : path.substr(name_start))};
}

void refuse_tilde(std::string_view path) {
  if (path == "~" || path.starts_with("~/")) {
    fail(ErrorCode::invalid_argument, "only a shell expands the '~' in {}; write the whole path",
         quote(path));
  }
}

}  // namespace hutch
