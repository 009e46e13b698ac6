#pragma once

#include <string>
#include <string_view>

namespace hutch {

/// Resolves "." and ".." in the text, and returns an absolute path with no final slash.
std::string clean_path(std::string_view path);

/// Whether `path` is `directory` or lies below it. Both must be clean, since only the text counts.
bool is_at_or_below(std::string_view path, std::string_view directory);

}  // namespace hutch
