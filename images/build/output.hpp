#pragma once

#include <cstdint>
#include <optional>

#include "base/fd.hpp"
#include "images/layer/merged.hpp"
#include "images/warnings.hpp"

// These write unpacked layers as overlayfs would merge them, and follow no link. No time in the
// result is after `epoch`.
namespace hutch::images {

void write_merged_tar(const MergedDirectory& root, BorrowedFd stream,
                      std::optional<std::int64_t> epoch = {});

/// Adds to what the directory has. The files are the caller's, and have no setuid or setgid bit.
void write_merged_files(const MergedDirectory& root, BorrowedFd directory,
                        std::optional<std::int64_t> epoch, Warnings& warnings);

}  // namespace hutch::images
