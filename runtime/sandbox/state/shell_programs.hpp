#pragma once

#include <array>

namespace hutch::sandbox {

/// A script goes to the first of these that the sandbox has. Its PATH may lead to no shell.
inline constexpr std::array shell_programs = {"bash", "/bin/bash", "sh", "/bin/sh"};

}  // namespace hutch::sandbox
