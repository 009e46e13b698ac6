#pragma once

#include <array>
#include <vector>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Files in the sandbox's directory that are mounted in its /etc, and so stay out of its layer.
inline constexpr std::array name_files = {"hostname", "hosts", "resolv.conf"};

/// Keeps the other mounts from hiding those files, wherever the image's links in /etc lead.
void keep_name_files_visible(std::vector<spec::Mount>& mounts);

/// Writes those files and creates the writable layer. The disk limit is off afterwards, and the
/// caller must impose it again.
void prepare_files(const Directory& directory, const Record& record);

}  // namespace hutch::sandbox
