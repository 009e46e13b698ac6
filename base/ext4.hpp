#pragma once

#include <cstdint>

#include "base/fd.hpp"

namespace hutch {

/// That of one block group.
inline constexpr std::uint64_t smallest_ext4 = std::uint64_t{128} << 20;
inline constexpr std::uint64_t largest_ext4 = std::uint64_t{1} << 40;

/// Makes an empty file into a sparse ext4 filesystem with a journal. `size` is rounded down to
/// whole block groups, and kept between the two limits.
void format_ext4(BorrowedFd file, std::uint64_t size);

}  // namespace hutch
