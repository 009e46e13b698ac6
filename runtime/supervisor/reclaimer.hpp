#pragma once

#include <sys/types.h>

#include "runtime/cgroup/paths.hpp"
#include "runtime/container/children.hpp"

namespace hutch::sandbox {

/// Reclaims the memory of a sleeping sandbox. That may take seconds, so a child process does it,
/// which the destructor ends without waiting.
class Reclaimer {
 public:
  /// If the child cannot be started, the sandbox keeps its memory.
  Reclaimer(container::Reaper& reaper, const cgroup::Paths& cgroups);
  Reclaimer(const Reclaimer&) = delete;
  Reclaimer& operator=(const Reclaimer&) = delete;
  ~Reclaimer();

 private:
  container::Reaper& reaper_;
  /// 0 once the child has ended.
  pid_t pid_ = 0;
};

}  // namespace hutch::sandbox
