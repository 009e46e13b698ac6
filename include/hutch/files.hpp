#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace hutch {

/// A file in a sandbox, as lstat(2) describes it.
struct FileInfo {
  /// The last name in its path. It need not be UTF-8.
  std::string name;
  std::filesystem::file_type type = std::filesystem::file_type::regular;
  std::uint64_t size = 0;
  std::filesystem::perms mode = std::filesystem::perms::none;
  std::chrono::system_clock::time_point modified;
  /// The text of a symlink.
  std::string link_target;
};

inline constexpr std::size_t most_listed_files = 100'000;

constexpr const char* name_of(std::filesystem::file_type type) {
  switch (type) {
    case std::filesystem::file_type::directory:
      return "directory";
    case std::filesystem::file_type::symlink:
      return "symlink";
    case std::filesystem::file_type::fifo:
      return "fifo";
    case std::filesystem::file_type::socket:
      return "socket";
    case std::filesystem::file_type::block:
    case std::filesystem::file_type::character:
      return "device";
    default:
      return "file";
  }
}

/// What `Sandbox::watch` reports. A move is a removal and a creation.
struct FileEvent {
  /// The numbers are stable.
  enum class Kind {
    created = 0,   ///< The name has appeared, or another file has taken it.
    modified = 1,  ///< The content, mode, owner or time has changed.
    removed = 2,
    overflow = 3,  ///< Events were lost, since they were not read in time. List the files again.
  };

  Kind kind = Kind::created;
  /// Absolute, in the sandbox. It need not be UTF-8.
  std::string path;
  bool is_directory = false;

  bool operator==(const FileEvent&) const = default;
};

constexpr const char* name_of(FileEvent::Kind kind) {
  switch (kind) {
    case FileEvent::Kind::created:
      return "created";
    case FileEvent::Kind::modified:
      return "modified";
    case FileEvent::Kind::removed:
      return "removed";
    default:
      return "overflow";
  }
}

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
