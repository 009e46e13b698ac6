#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>

#include "runtime/container/process_tree.hpp"

// Whether a command still has work to do, as far as /proc shows it. This reads a few files for each
// thread, so it is not for the supervisor's own loop.
namespace hutch::container {

/// A file or directory that a command may be writing.
struct WatchedFile {
  /// Without links, as the container names it. Empty if there is no such file.
  std::string path;
  /// Since it last changed, if it is a regular file that the caller is to read.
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
