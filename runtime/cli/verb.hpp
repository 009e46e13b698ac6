#pragma once

#include <span>
#include <string_view>

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

struct Verb {
  std::string_view name;
  std::string_view summary;
  /// Returns the exit status.
  int (*run)(CommandLine&);
};

std::span<const Verb> sandbox_verbs();
std::span<const Verb> image_verbs();

}  // namespace hutch::cli
