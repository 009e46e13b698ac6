#pragma once

#include <string>
#include <string_view>

namespace hutch {

/// Resolves "." and ".." in the text, and returns an absolute path with no final slash.
std::string clean_path(std::string_view path);

}  // namespace hutch
