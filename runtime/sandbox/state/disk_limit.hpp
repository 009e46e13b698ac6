#pragma once

#include <cstdint>
#include <string>

#include "runtime/sandbox/state/store.hpp"

// All that a sandbox with a disk limit can write is in one quota project. Without a limit, these do
// nothing.
namespace hutch::sandbox {

/// For a new sandbox; 0 if it needs none. Throws if the host cannot enforce the limit.
std::uint32_t choose_disk_project(const Store& store, const std::string& name,
                                  const Settings& settings);

/// For a file, or a directory that is still empty.
void join_disk_limit(const Record& record, BorrowedFd file);
/// For a directory with files in it, which is replaced by a copy.
void move_under_disk_limit(const Store& store, const Record& record, const std::string& path);

/// overlayfs must write in order to mount, so a sandbox that is full can start only if its limit is
/// lifted until then.
void disable_disk_limit(const Directory& directory, const Record& record);
void enable_disk_limit(const Directory& directory, const Record& record);

}  // namespace hutch::sandbox
