#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "hutch/sessions.hpp"
#include "images/image.hpp"
#include "runtime/copy/tree.hpp"
#include "runtime/workspace/memory_store.hpp"

// Work on files that a sandbox made. They have any owner and mode, so only root can do it. Root
// mostly does it in the calling process, and other users in `hutch-files`, as root of their own
// namespace. Every path here is chosen by the store, and none by a sandbox.
namespace hutch::workspace {

/// The ways in which a session's files are copied within the store, or into it.
enum class CloneMode {
  /// Keeps owners, modes, xattrs, times, hard links and special files, which include whiteouts. The
  /// caller keeps the source from changing.
  exact,
  /// As `exact`, but files are linked and not copied. It is for trees whose files never change, or
  /// that the result replaces.
  linked,
  /// Copies one version of each regular file, with the directories and symlinks. They belong to the
  /// caller, and anyone may read them.
  readable,
  /// As `readable`, and anyone may write them too.
  writable,
};

copy::Options options_for(CloneMode mode);

constexpr images::OverlayAttributes overlay_attributes(bool user_attributes) {
  return user_attributes ? images::OverlayAttributes::user : images::OverlayAttributes::trusted;
}

/// Fills the empty directory or file `to` from `from`, with `copy::copy_tree`.
void clone_tree(BorrowedFd from, BorrowedFd to, CloneMode mode);

struct Finished {
  static constexpr std::string_view name = "finished";
};

struct Clone {
  static constexpr std::string_view name = "clone";
  struct Tree {
    std::string from;
    /// This must be an empty directory.
    std::string to;
    CloneMode mode = CloneMode::exact;
    /// The shared layers that `from` lies on, lowest first. The result has exact copies of their
    /// files too. So it lies directly on `image`, or without one is a plain tree.
    std::vector<std::string> layers;
    std::vector<std::string> image;
  };
  std::vector<Tree> trees;

  [[nodiscard]] std::size_t layer_count() const;
};
Finished perform(const Clone& job);

/// Renames `to` to "FROM.replaced", and then `from` to `to`. If it is interrupted, running it again
/// finishes it. It does nothing if `from` does not exist.
struct Replace {
  static constexpr std::string_view name = "replace";
  std::string from;
  std::string to;
};
Finished perform(const Replace& job);

/// Compares two stacks of overlayfs layers, lowest first. A plain tree is a stack of one.
struct Compare {
  static constexpr std::string_view name = "compare";
  std::vector<std::string> before;
  std::vector<std::string> after;
  bool user_attributes = false;
  /// This is put before each reported path.
  std::string prefix;
  /// An empty file or directory that was created only for one of these mounts is not reported.
  std::vector<std::string> mount_points;

  [[nodiscard]] std::size_t layer_count() const { return before.size() + after.size(); }
};
struct Differences {
  static constexpr std::string_view name = "differences";
  /// Each directory comes before its contents.
  std::vector<FileChange> changes;
};
Differences perform(const Compare& job);

/// Adds a revision to a memory store's history, if its files have changed since the last.
struct Revise {
  static constexpr std::string_view name = "revise";
  std::string directory;
  /// The store's writers as the caller found them, and those of them that were still running.
  std::vector<MemoryWriter> writers;
  std::vector<MemoryWriter> running_writers;
  /// The writer that is about to be given a command.
  std::optional<MemoryWriter> next;
  /// Whether it may wait for the memory store's lock.
  bool may_wait = true;
};
struct Revised {
  static constexpr std::string_view name = "revised";
  /// This is false if nothing was saved because another process was saving.
  bool is_current = false;
  /// The history lacks nothing, and the inotify instance will get an event for the next change.
  bool is_watched = false;
};
/// With `inotify`, it watches each directory before it looks into it.
Revised perform(const Revise& job, BorrowedFd inotify = {});

/// Runs the sending half of a copy, confined to a directory. The message carries that and the
/// stream. This job always runs in the helper.
struct Send {
  static constexpr std::string_view name = "send";
  std::string path;
};

/// Writes trees to a socket for another host, or fills empty directories from one.
struct Pack {
  static constexpr std::string_view name = "pack";
  std::vector<std::string> directories;
  bool unpacks = false;
};
Finished perform(const Pack& job, BorrowedFd socket);

/// A running `hutch-files`, which does one job.
struct Helper {
  static Helper start();
  Channel channel;
  Child process;
};

/// A walk of merged layers holds a descriptor for each layer at each level of a path. Only the
/// helper may raise its limit for that.
template <class Job>
bool fits_in_this_process(const Job& job) {
  if constexpr (requires { job.layer_count(); }) {
    constexpr std::size_t most_layers = 16;
    return job.layer_count() <= most_layers;
  }
  return true;
}

template <class Job>
auto perform_as_root(const Job& job) {
  if (::geteuid() == 0 && fits_in_this_process(job)) {
    return perform(job);
  }
  const Helper helper = Helper::start();
  helper.channel.send(job);
  return helper.channel.expect<decltype(perform(job))>();
}
template <class Job>
auto perform_as_root(const Job& job, BorrowedFd file) {
  if (::geteuid() == 0) {
    return perform(job, file);
  }
  const Helper helper = Helper::start();
  helper.channel.send(job, {file});
  return helper.channel.expect<decltype(perform(job, file))>();
}

}  // namespace hutch::workspace
