#pragma once

#include <string>

#include "hutch/config.hpp"
#include "runtime/sandbox/client/start.hpp"

namespace hutch::host {

/// A store with one image, in which real sandboxes try what only a whole one can show. Each trial
/// throws if it fails, and its sandbox ends with the process.
class TrialStore {
 public:
  /// It lies below the directory `scratch`. `userns` is as in a config.
  TrialStore(const std::string& scratch, std::string userns);
  /// Removes the store below `scratch`, if there is one, with its sandboxes.
  static void remove(const std::string& scratch);

  /// It makes the image, so it comes first.
  void try_sandbox() const;
  void try_delegated_cgroup() const;
  void try_memory_limit() const;
  void try_cpu_limit() const;
  void try_pids_limit() const;
  void try_freeze() const;

 private:
  [[nodiscard]] sandbox::Started start(const char* task, SandboxConfig config) const;

  std::string scratch_;
  sandbox::Store store_;
  std::string userns_;
};

}  // namespace hutch::host
