#pragma once

#include <type_traits>

#include "base/error.hpp"
#include "hutch/result.hpp"

// Errors are exceptions inside Hutch, and a `Result` at its public API.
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

/// Returns the value of a public call, or throws its error.
template <class T>
T unwrap(Result<T> result) {
  if (!result) {
    throw Error(result.error());
  }
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

}  // namespace hutch
