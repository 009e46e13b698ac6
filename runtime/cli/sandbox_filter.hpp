#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hutch/sandbox.hpp"

namespace hutch::cli {

/// What `ps --filter` selects. As in Docker, every label must match, and any one of the names and
/// of the statuses.
class SandboxFilter {
 public:
  void add(const std::string& text);
  /// Unless a status was asked for, a sandbox that is created or exited needs `all`.
  [[nodiscard]] bool admits(const Sandbox& sandbox, const SandboxInfo& info, bool all) const;

 private:
  std::vector<std::string> labels_;
  std::vector<std::function<bool(const std::string&)>> names_;
  std::vector<std::string> statuses_;
};

}  // namespace hutch::cli
