#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

// These are for paths that Hutch or its user chose. A path from an image or a sandbox must go
// through Root. Each `try_` function returns an empty result for a missing file, and throws for
// other errors.
namespace hutch {

inline constexpr std::size_t default_file_limit = std::size_t{16} << 20;

Fd open_file(BorrowedFd directory, const std::string& path, int flags, mode_t mode = 0);
Fd try_open_file(BorrowedFd directory, const std::string& path, int flags);
/// Opens it for reading, so that it can be listed, locked and synced.
Fd open_directory(BorrowedFd directory, const std::string& path);
/// Creates it with its parents, and opens it. Only the last component gets `mode`.
Fd ensure_directory(BorrowedFd directory, const std::string& path, mode_t mode);

struct stat status_of(BorrowedFd fd);
/// Does not follow a link in the last component.
std::optional<struct stat> try_status_of(BorrowedFd directory, const std::string& path);
std::string read_link(BorrowedFd directory, const std::string& path);
/// Returns the names in no particular order, without "." and "..".
std::vector<std::string> list_directory(BorrowedFd directory);

/// As `list_directory`, for a directory that may have more names than should be kept in memory.
void for_each_name(BorrowedFd directory, const std::function<void(std::string_view)>& on_name);

std::string read_file(BorrowedFd directory, const std::string& path,
                      std::size_t limit = default_file_limit);
std::optional<std::string> try_read_file(BorrowedFd directory, const std::string& path,
                                         std::size_t limit = default_file_limit);
/// Writes to an existing file in one call, as /proc and cgroup files require.
void write_setting(BorrowedFd directory, const std::string& path, std::string_view value);

enum class Durability {
  cached,  ///< Survives a killed process.
  synced,  ///< Survives a power cut too.
};
/// Readers see the old content or the new, never a part. `name` is one component.
void replace_file(BorrowedFd directory, const std::string& name, std::string_view content,
                  Durability durability, mode_t mode = 0600);

/// Returns false if there was no such file.
bool remove_file(BorrowedFd directory, const std::string& path);

}  // namespace hutch
