#pragma once

#include <cstdint>
#include <string>

#include "runtime/sandbox/state/store.hpp"

// All the files that a sandbox with a disk limit can write are in one quota project. For a sandbox
// without a limit, these functions do nothing.
namespace hutch::sandbox {

/// Returns a new sandbox's project, or 0 for none. Throws if the host cannot enforce the limit.
std::uint32_t choose_disk_project(const Store& store, const std::string& name,
                                  const Settings& settings);

/// Puts a file, or a directory that is still empty, in the project.
void join_disk_limit(const Record& record, BorrowedFd file);
/// Puts a directory that has files in the project, by replacing it with a copy.
void move_under_disk_limit(const Store& store, const Record& record, const std::string& path);

/// overlayfs writes when it is mounted, so a full sandbox can start only while its limit is off.
void disable_disk_limit(const Directory& directory, const Record& record);
void enable_disk_limit(const Directory& directory, const Record& record);

}  // namespace hutch::sandbox
