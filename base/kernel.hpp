#pragma once

#include <string_view>
#include <utility>

namespace hutch {

/// Major and minor.
using KernelVersion = std::pair<int, int>;

/// From "6.1" or "6.1.0-18-amd64". What is no number counts as 0.
KernelVersion parse_kernel_version(std::string_view release);
KernelVersion running_kernel();

}  // namespace hutch
