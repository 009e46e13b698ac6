#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/root.hpp"

namespace hutch::copy {

/// Told the number of bytes copied so far.
using Progress = std::function<void(std::uint64_t)>;

/// Where one half of a copy looks up the paths that the user named, and whose files it makes.
class Side {
 public:
  struct Owner {
    uid_t uid;
    gid_t gid;
  };

  /// Paths mean what they mean to the caller, and new files are the caller's.
  static Side host() { return {}; }
  /// Paths resolve inside `root`.
  static Side container(Root root, Owner owner);

  /// What comes to the host comes from code that is not trusted.
  [[nodiscard]] bool is_host() const { return !root_; }

  /// Follows links, and gives an O_PATH descriptor, or none if nothing is there.
  [[nodiscard]] Fd try_find(const std::string& path) const;
  /// Follows links.
  [[nodiscard]] Fd open(const std::string& path, int flags) const;
  [[nodiscard]] Fd ensure_directory(const std::string& path) const;

  /// Whether a file on the same mount as `neighbour` may be setuid or setgid. Only a container's
  /// own files may: any other mount may be the host's, whose users could run it.
  [[nodiscard]] bool allows_set_id(BorrowedFd neighbour) const;

  /// Gives a new file to this side's user. An empty `name` means `directory` itself.
  void adopt(BorrowedFd directory, const std::string& name = "") const;
  [[nodiscard]] bool has_adopted(const struct stat& status) const;

 private:
  Side() = default;

  std::optional<Root> root_;
  Owner owner_{};
};

}  // namespace hutch::copy
