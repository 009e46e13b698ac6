#pragma once

#include <cstdint>

#include "base/fd.hpp"

// Project quotas, as ext4 and XFS have them. Each file belongs to one project, and the filesystem
// limits what a project's files take. Only the host's root can use these.
namespace hutch::workspace::quota {

using Project = std::uint32_t;

/// Throws an error with advice unless the filesystem of `directory` enforces project quotas.
void require_support(BorrowedFd directory);

/// Returns a project that has no file and no limit.
Project unused_project(BorrowedFd directory);
Project project_of(BorrowedFd file);
/// Files that are later created in a directory join too. Those that it already has do not.
void join(BorrowedFd file, Project project);

/// A limit of 0 removes the limit.
void set_limit(BorrowedFd directory, Project project, std::uint64_t bytes);

}  // namespace hutch::workspace::quota
