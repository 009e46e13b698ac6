#pragma once

#include <set>
#include <string>

#include "base/fd.hpp"
#include "tests/support/subprocess.hpp"

namespace hutch::test {

/// Finds what the sandboxes of one store hold on the host, and is blind to those of other stores.
/// Only what appears after its construction counts.
class Leftovers {
 public:
  /// The store must have run a sandbox, so that its lasting directories and caches exist.
  explicit Leftovers(std::string root);

  /// One line each, beginning with "process", "cgroup", "mount", "link" or "file".
  Words now();
  /// Returns as soon as there is nothing, and at the latest after `test_timeout`.
  Words in_the_end();

 private:
  /// Even a start that fails makes the sandbox's directory first, and so gives its id away.
  void collect_ids();
  std::set<std::string> survey();

  std::string root_;
  Fd watch_;
  std::set<std::string> ids_;
  std::set<std::string> before_;
};

}  // namespace hutch::test
