#pragma once

#include <type_traits>

#include "base/error.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// Runs the body of a public call, and returns what it throws.
template <class Work>
Result<std::invoke_result_t<Work>> guarded(Work work) {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      work();
      return {};
    } else {
      return work();
    }
  } catch (const std::exception&) {
    return current_error();
  }
}

}  // namespace hutch
