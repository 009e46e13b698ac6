#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch {

/// Splits the value of a flag such as --mount at its commas, as Docker does. A field may be in
/// quotes, where "" stands for one.
std::vector<std::string> split_csv(std::string_view text);

}  // namespace hutch
