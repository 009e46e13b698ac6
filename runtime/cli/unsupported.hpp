#pragma once

#include <string_view>

// The flags and commands of Docker that Hutch lacks.
namespace hutch::cli {

struct UnsupportedFlag {
  /// Separated by commas. "hutch" stands for the flags before any verb.
  std::string_view verbs;
  /// As in "-H,--host".
  std::string_view names;
  /// The values that ask for what Hutch does anyway, separated by commas, or "*" for all. "true"
  /// or "false" among them marks a flag that takes no value.
  std::string_view harmless;
  std::string_view advice{};

  [[nodiscard]] bool takes_value() const;
  /// Throws unless the value is harmless.
  void check(std::string_view name, std::string_view value) const;
};

/// Returns null if Docker has no such flag either.
const UnsupportedFlag* find_unsupported_flag(std::string_view verb, std::string_view name);

/// Throws if `name` is a command that only Docker has.
void refuse_unsupported_verb(std::string_view name);

}  // namespace hutch::cli
