#include "runtime/cgroup/own_tree.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <thread>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"

namespace hutch::cgroup {
namespace {

/// A mount from the host's cgroup namespace would reset the options of every other mount of the
/// tree, such as `nsdelegate`. So a thread makes it from a new namespace, which ends with it.
void mount_from_new_namespace(const std::string& directory) {
  int error_number = 0;
  std::thread([&] {
    if (::unshare(CLONE_NEWCGROUP) < 0 || ::mount("hutch", directory.c_str(), "cgroup2",
                                                  MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) < 0) {
      error_number = errno;
    }
  }).join();
  if (error_number != 0) {
    throw system_error(error_number, fmt::format("mount one at {}", directory));
  }
}

}  // namespace

void mount_own_tree() {
  const std::string directory = "/run/hutch/cgroup";
  try {
    const FileLock lock = FileLock::acquire(ensure_directory(current_directory, "/run/hutch", 0700),
                                            FileLock::Mode::exclusive);
    if (!try_status_of(ensure_directory(current_directory, directory, 0700), "cgroup.procs")) {
      mount_from_new_namespace(directory);
      HUTCH_DEBUG("mounted cgroup v2 at {}", directory);
    }
  } catch (const Error& error) {
    throw with_advice(with_context("this host has no cgroup v2 tree", error),
                      "in a container, run it with --privileged, and let it write to /run");
  }
}

}  // namespace hutch::cgroup
