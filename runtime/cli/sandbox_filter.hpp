#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/sandbox/client/report.hpp"

namespace hutch::cli {

/// What `ps --filter` selects. As in Docker, every label must match, and any one of the names and
/// of the statuses.
class SandboxFilter {
 public:
  void add(const std::string& text);
  /// Unless a status was asked for, a stopped sandbox needs `all`.
  [[nodiscard]] bool admits(const sandbox::Snapshot& sandbox, bool all) const;

 private:
  std::vector<std::string> labels_;
  std::vector<std::function<bool(const std::string&)>> names_;
  std::vector<std::string> statuses_;
};

}  // namespace hutch::cli
