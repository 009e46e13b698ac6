#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hutch/process.hpp"

namespace hutch::spec {

struct ResourceLimit {
  /// An RLIMIT_ constant, and its name.
  int resource = 0;
  std::string name;
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;
};

/// As for sched_setattr(2).
struct Scheduler {
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime = 0;
  std::uint64_t deadline = 0;
  std::uint64_t period = 0;
};

/// The ids, limits and scheduling of a process. What is unset is inherited from the caller.
struct Attributes {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  mode_t umask = 022;
  std::vector<ResourceLimit> limits;
  std::optional<int> oom_score_adjustment;
  std::optional<Scheduler> scheduler;
  /// As for ioprio_set(2).
  std::optional<int> io_priority;
  /// As for personality(2).
  std::optional<unsigned> personality;
  /// Extension: if the working directory has to be created, it is given to the user.
  bool owns_created_cwd = false;
};

struct Process {
  /// For a container's first process it may be empty. Then the init alone keeps the container open.
  std::vector<std::string> args;
  /// NAME=VALUE. HOME is added from the container's /etc/passwd unless it is here.
  std::vector<std::string> env;
  std::string cwd;
  /// Extension: NAME or UID, then optionally :GROUP or :GID. Unless it is empty, it is looked up in
  /// the container's /etc/passwd and /etc/group, and the result replaces the ids in `attributes`.
  std::string user;
  std::optional<TerminalSize> terminal;
  Attributes attributes;
  /// Extension: unless it is empty, an exec'd command can read it from descriptor 3.
  std::string extra_input;
};

}  // namespace hutch::spec
