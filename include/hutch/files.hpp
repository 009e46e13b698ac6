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

struct UnpackOptions {
  /// The files get the uids and gids that the tar has, and not those of the sandbox's user.
  bool keep_owners = false;
  /// With `keep_owners`, a file whose owner the sandbox cannot have is root's, and no error.
  bool skip_unmapped_owners = false;
  /// Where the tar has a directory and the sandbox a symlink, such as /bin, the link is followed.
  /// Otherwise that is an error.
  bool follow_links = false;
};

}  // namespace hutch
