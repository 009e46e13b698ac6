#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "hutch/error.hpp"

namespace hutch::fuzz {

inline void require(bool holds, const char* property) {
  if (!holds) {
    (void)std::fprintf(stderr, "violated: %s\n", property);
    std::abort();
  }
}

/// Returns false if `work` refused its input. Any exception but Error is a finding.
template <class Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace hutch::fuzz

/// Makes `void function(std::string_view)` libFuzzer's target.
#define HUTCH_FUZZ(function)                                                  \
  extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) { \
    function({data, size});                                                   \
    return 0;                                                                 \
  }
