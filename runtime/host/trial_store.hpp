#pragma once

#include <string>

#include "hutch/config.hpp"
#include "runtime/sandbox/start.hpp"

namespace hutch::host {

/// A new store with one image, in which real sandboxes try what only a whole one can show. Each
/// trial throws if it fails, and the sandboxes go when this does.
class TrialStore {
 public:
  /// It lies below the directory `scratch`.
  TrialStore(const std::string& scratch, bool with_user_namespace);
  TrialStore(const TrialStore&) = delete;
  TrialStore& operator=(const TrialStore&) = delete;
  ~TrialStore();

  /// Returns the cgroups that the sandbox was given.
  cgroup::Paths try_sandbox() const;
  void try_memory_limit() const;
  void try_cpu_limit() const;
  void try_pids_limit() const;
  void try_freeze() const;

 private:
  [[nodiscard]] sandbox::Started start(const char* task, SandboxConfig config) const;

  sandbox::Store store_;
  bool with_user_namespace_;
};

}  // namespace hutch::host
