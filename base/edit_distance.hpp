#pragma once

#include <cstddef>
#include <string_view>

namespace hutch {

/// How many letters must be added, dropped, changed or swapped with a neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace hutch
