#pragma once

#include <string>
#include <string_view>

namespace hutch::images {

/// Sorted NAME[:PORT] entries with spaces between, from HTTP URLs that are one to a line.
/// The URLs come from an image, so a line that would give any other entry gives none.
std::string list_package_hosts(std::string_view urls);

}  // namespace hutch::images
