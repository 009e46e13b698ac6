#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/root.hpp"

// What a container may see and change of /proc and /sys. A path that this kernel lacks is skipped.
namespace hutch::container {

std::vector<std::string> default_masked_paths();
std::vector<std::string> default_read_only_paths();

/// Must come before /proc/sys is made read-only.
void write_sysctls(const Root& root, const std::map<std::string, std::string>& sysctls);

void protect_paths(const Root& root, std::span<const std::string> paths);

/// Covers each file with the null device, and each directory with an empty one.
void mask_paths(const Root& root, std::span<const std::string> paths, BorrowedFd null_device);

}  // namespace hutch::container
