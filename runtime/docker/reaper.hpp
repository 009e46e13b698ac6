#pragma once

#include <mutex>
#include <set>
#include <string>

#include "runtime/docker/engine.hpp"

namespace hutch::docker {

/// Does the job of Ryuk, the container that Testcontainers starts to clean up after a test run. It
/// removes all that has the label of a session, and spares all else. Thread-safe.
class Reaper {
 public:
  /// Returns true if one of the labels names a session.
  bool note(const SandboxConfig::Labels& labels);
  /// Goes on after a failure, and then throws the first.
  void reap(const Engine& engine);

 private:
  std::mutex mutex_;
  /// Each is NAME=VALUE.
  std::set<std::string> sessions_;
};

}  // namespace hutch::docker
