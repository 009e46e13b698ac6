#pragma once

#include <array>

#include "runtime/sandbox/state/directory.hpp"

namespace hutch::sandbox {

/// Files in the sandbox's directory that are mounted in its /etc, and so stay out of its layer.
inline constexpr std::array name_files = {"hostname", "hosts", "resolv.conf"};

/// Writes them anew, whatever the last run made of them.
void write_name_files(const Directory& directory, const Record& record);

}  // namespace hutch::sandbox
