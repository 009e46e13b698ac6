#pragma once

#include <string>
#include <string_view>

// Paths as text. None of these looks at a file.
namespace hutch {

/// Resolves "." and ".." in the text, and returns an absolute path with no final slash.
std::string clean_path(std::string_view path);

/// Whether `path` is `directory` or lies below it. Both must be clean, since only the text counts.
bool is_at_or_below(std::string_view path, std::string_view directory);

struct PathParts {
  std::string parent;
  std::string name;
};
/// As dirname(1) and basename(1), except that the name of "/" is ".".
PathParts split_path(std::string_view path);

/// Throws for a path that starts at "~", which would be taken for a directory of that name.
void refuse_tilde(std::string_view path);

}  // namespace hutch
