#pragma once

#include <span>
#include <string_view>
#include <vector>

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

struct Area {
  std::string_view title;
  std::span<const Verb> verbs;
};

std::vector<Area> areas();
const Verb& find_verb(std::string_view name);

inline constexpr const char* program_summary = "Sandboxes from OCI images, with no daemon";

}  // namespace hutch::cli
