#pragma once

#include <string_view>
#include <utility>

namespace hutch {

/// The major and the minor version.
using KernelVersion = std::pair<int, int>;

/// Takes "6.1" or "6.1.0-18-amd64". A part that is not a number counts as 0.
KernelVersion parse_kernel_version(std::string_view release);
KernelVersion running_kernel();

}  // namespace hutch
