#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

namespace hutch {

/// A file in a sandbox, as lstat(2) describes it.
struct FileInfo {
  /// The last name in its path. It need not be UTF-8.
  std::string name;
  /// `regular`, `directory`, `symlink` or `fifo`
  std::filesystem::file_type type = std::filesystem::file_type::regular;
  std::uint64_t size = 0;
  std::filesystem::perms mode = std::filesystem::perms::none;
  std::chrono::system_clock::time_point modified;
  /// The text of a symlink.
  std::string link_target;
};

}  // namespace hutch
