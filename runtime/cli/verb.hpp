#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

struct Verb {
  std::string_view name;
  std::string_view summary;
  /// Returns the exit status. Null if the verb has subcommands.
  int (*run)(CommandLine&) = nullptr;
  std::span<const Verb> (*subcommands)() = nullptr;
};

std::span<const Verb> sandbox_verbs();
std::span<const Verb> image_verbs();
std::span<const Verb> desktop_verbs();
std::span<const Verb> agent_verbs();

struct Area {
  std::string_view title;
  std::span<const Verb> verbs;
};

std::vector<Area> areas();
std::vector<Verb> verbs_of(std::span<const Area> areas);
/// `command` is what precedes `name` on the line, as in "hutch snapshot".
Verb find_verb(std::span<const Verb> verbs, std::string_view command, std::string_view name);

inline constexpr const char* program_summary = "Sandboxes from OCI images, with no daemon";

}  // namespace hutch::cli
