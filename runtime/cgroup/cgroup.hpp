#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

/// A v2 cgroup that holds one command and whatever it starts.
class Leaf {
 public:
  Leaf(BorrowedFd parent, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// For CLONE_INTO_CGROUP.
  [[nodiscard]] BorrowedFd fd() const { return directory_; }

  /// Polls as POLLPRI after a change, until `populated` is called.
  [[nodiscard]] BorrowedFd events() const { return events_; }
  [[nodiscard]] bool populated() const;

  void kill();
  [[nodiscard]] bool was_killed() const { return killed_; }

 private:
  std::string name_;
  Fd directory_;
  Fd events_;
  /// It is opened early, so that killing cannot fail for lack of a descriptor.
  Fd kill_;
  bool killed_ = false;
};

/// A container's cgroups, which the destructor removes. Processes live in leaves only. If the paths
/// are empty, there are no cgroups: it has no descriptor and no leaves, and refuses limits.
class Cgroup {
 public:
  Cgroup(Paths paths, const spec::Limits& limits);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  [[nodiscard]] const Paths& paths() const { return paths_; }
  /// The v2 directory. It can hold a process only until the first leaf is taken.
  [[nodiscard]] BorrowedFd fd() const { return directory_; }

  /// Returns an empty leaf. Once the caller has dropped it and it is empty again, it is reused.
  std::shared_ptr<Leaf> take_leaf();

  /// Returns the paths from which to read one leaf's usage. On a hybrid host the v1 paths are still
  /// the whole container's. `leaf` may be null.
  [[nodiscard]] Paths paths_of(const Leaf* leaf) const;

  /// Creates the v1 cgroups that `wider` has beyond our own, and moves the processes to its cpuset.
  void extend(Paths wider);
  /// Keeps the old limits if the new ones are refused.
  void set_limits(const spec::Limits& limits);
  /// Asks every process to stop, and returns at once. One that is stuck in the kernel, or an init
  /// that is dying, may never do so.
  void request_freeze();
  /// After `request_freeze`: whether every process has stopped.
  [[nodiscard]] bool frozen() const;
  /// After `request_freeze`, this polls as POLLPRI after a change, until `frozen` is called.
  [[nodiscard]] BorrowedFd events() const { return events_; }
  /// Also cancels a freeze that has not finished.
  void thaw() const;

 private:
  void write_limits_everywhere(const spec::Limits& limits, const spec::Limits& previous) const;
  void hold_controllers() const;

  Paths paths_;
  spec::Limits limits_;
  Fd directory_;
  Fd events_;
  std::vector<std::shared_ptr<Leaf>> leaves_;
  unsigned leaves_made_ = 0;
};

/// Moves the calling process, which must have one thread, into the v1 cgroups.
void join_legacy(const Paths& paths);

/// Returns when every process has stopped.
void freeze(const Paths& paths);
void thaw(const Paths& paths);

/// Lists the processes in the v2 cgroup and below it.
std::vector<pid_t> list_processes(const Paths& paths);

/// Kills the processes in the cgroups, and removes those directories that are not in `kept`.
void destroy(const Paths& paths, const std::vector<std::string>& kept = {});

}  // namespace hutch::cgroup
