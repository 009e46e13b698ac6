#pragma once

#include <string>
#include <string_view>

namespace hutch {

/// Without "." and "..", and with a slash before each name. The root is "/".
std::string clean_path(std::string_view path);

}  // namespace hutch
