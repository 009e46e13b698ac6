#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// The names that lead down from a root. None is empty, "." or "..".
using Path = std::vector<std::string>;

/// A leading "/" means the root. Throws for a path that climbs out of it, or is too deep.
Path parse_path(std::string_view text);
/// Returns a relative path such as "a/b", or "." for the root.
std::string path_text(const Path& path);

Path operator/(Path parent, std::string name);
Path parent_of(const Path& path);

void require_allowed_depth(const Path& path);

}  // namespace hutch::images
