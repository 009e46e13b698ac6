#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>

#include "runtime/container/process_tree.hpp"

// Uses /proc to tell whether a command still has work to do. It reads several files for each
// thread, which is too slow for the supervisor's event loop.
namespace hutch::container {

/// A file or directory that a command may be writing.
struct WatchedFile {
  /// Its path in the container, with links resolved. It is empty if there is no such file.
  std::string path;
  /// The time since its last change, if it is a regular file that the caller will read.
  std::chrono::nanoseconds age = std::chrono::nanoseconds::max();
  /// It does not exist, and the caller needs it to.
  bool awaited = false;
  /// The caller is to read a whole tree, whose last change is too costly to find.
  bool is_tree = false;
};

/// `path` is absolute, in the container whose init is `init`. Empty means all of its files.
WatchedFile watch_file(pid_t init, const std::string& path, bool expected);

enum class Activity { ended, idle, working, writing };

Activity activity_of(const ProcessTree& process_tree, const WatchedFile& file);

}  // namespace hutch::container
