#include "base/clean_path.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hutch {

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

}  // namespace hutch
