#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/build/dockerfile/limits.hpp"

namespace hutch::dockerfile {

/// Counts the work that a short text can multiply: values that are expanded, patterns that are
/// matched, and the settings that each RUN and each stage inherits.
class Budget {
 public:
  /// What one member of a list or a map costs, besides its text.
  static constexpr std::size_t entry_size = 32;

  void spend(std::size_t bytes) {
    spent_ += bytes;
    if (spent_ > limits::work) {
      fail(ErrorCode::invalid_argument, "the instructions expand to more than the limit of {}",
           format_size(limits::work));
    }
  }

  void spend_on(const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      spend(entry_size + entry.size());
    }
  }

 private:
  std::size_t spent_ = 0;
};

}  // namespace hutch::dockerfile
