#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hutch/export.hpp"

namespace hutch {

/// Narrows what a prune removes, as Docker's `--filter` does. A label is NAME or NAME=VALUE.
struct HUTCH_EXPORT PruneFilter {
  using Time = std::chrono::system_clock::time_point;

  /// Only what has all of these.
  std::vector<std::string> labels{};
  /// Not what has all of these.
  std::vector<std::string> spared_labels{};
  /// Only what was created before this.
  std::optional<Time> until{};

  [[nodiscard]] bool admits(const std::map<std::string, std::string>& its_labels,
                            Time created) const;
};

}  // namespace hutch
