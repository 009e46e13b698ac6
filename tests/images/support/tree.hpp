#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "tests/support/temp_dir.hpp"

namespace hutch::test {

/// From the path of each file below a directory to a line such as "file 644 0:0 'text' user.a=b".
/// A further name of a file ends in "= FIRST-NAME".
using Tree = std::map<std::string, std::string>;

/// `first_id` is the id on the host of the tree's root user.
Tree describe_tree(const std::string& directory, uid_t first_id = 0);

/// A filesystem on a new temporary directory, for as long as this lives.
class Mount {
 public:
  Mount(const char* type, const std::string& options);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount();

  [[nodiscard]] const std::string& path() const { return directory_.path(); }

 private:
  TempDir directory_;
};

/// An image's layers as the kernel's overlayfs merges them.
class MountedImage {
 public:
  MountedImage(const std::string& store, const std::string& image);

  [[nodiscard]] std::string operator/(const std::string& name) const;
  [[nodiscard]] Tree tree() const { return describe_tree(mount_.path()); }
  [[nodiscard]] struct stat status(const std::string& name) const;

 private:
  TempDir empty_;
  Mount mount_;
};

}  // namespace hutch::test
