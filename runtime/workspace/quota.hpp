#pragma once

#include <cstdint>

#include "base/fd.hpp"

// Project quotas, as ext4 and XFS have them. Each file belongs to one project, and the filesystem
// limits what a project's files take. Only the host's root can use these.
namespace hutch::workspace::quota {

using Project = std::uint32_t;

/// Throws, with the fix, unless the filesystem of `directory` enforces them.
void require_support(BorrowedFd directory);

/// One that no file and no limit has.
Project unused_project(BorrowedFd directory);
Project project_of(BorrowedFd file);
/// What is later made in a directory joins too. What is there already does not.
void join(BorrowedFd file, Project project);

/// 0 lifts it.
void set_limit(BorrowedFd directory, Project project, std::uint64_t bytes);

}  // namespace hutch::workspace::quota
