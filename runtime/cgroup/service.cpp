#include "runtime/cgroup/service.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "runtime/cgroup/paths.hpp"

namespace hutch::cgroup {
namespace {

/// Only root can read the first mark, and systemd sets the second since version 251.
bool is_marked_as_delegated(const std::string& directory) {
  const auto has = [&](const char* mark) {
    char value = 0;
    return ::getxattr(directory.c_str(), mark, &value, 1) == 1 && value == '1';
  };
  return has("trusted.delegate") || has("user.delegate");
}

}  // namespace

bool enter_service_leaf() {
  const std::string own = unified_directory_of(::getpid());
  if (split_path(own).name == service_leaf) {
    return true;
  }
  if (!is_marked_as_delegated(own) || ::access(own.c_str(), W_OK) < 0) {
    return false;
  }
  write_setting(ensure_directory(current_directory, own + "/" + service_leaf, 0755), "cgroup.procs",
                std::to_string(::getpid()));
  return true;
}

}  // namespace hutch::cgroup
