#pragma once

#include <string>
#include <vector>

namespace hutch::container {

/// Finds the setuid and setgid files, and the programs with capabilities, on the mounts at and
/// below `source` that are writable and not nosuid. Each path starts with a slash, and is to be
/// appended to `source`. The empty one stands for `source` itself.
std::vector<std::string> find_setuid_files(const std::string& source);

}  // namespace hutch::container
