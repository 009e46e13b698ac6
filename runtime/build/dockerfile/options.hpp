#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/build/dockerfile/words.hpp"

namespace hutch::dockerfile {

/// The flags of an instruction, or the fields of a mount. A flag's name includes its dashes.
class Options {
 public:
  void add(std::string_view name, std::optional<std::string_view> value);

  /// Throws for any name but those in `known`, which spaces separate.
  void allow_only(std::string_view known) const;

  [[nodiscard]] bool has(std::string_view name) const;
  /// For an option that may be repeated.
  [[nodiscard]] Words values(std::string_view name) const;
  /// Returns an empty string if it is not given.
  [[nodiscard]] std::string value(std::string_view name) const;
  /// For an option that is true when it has no value.
  [[nodiscard]] bool is_on(std::string_view name, bool otherwise = false) const;

 private:
  struct Option {
    std::string name;
    std::optional<std::string> value;
  };

  /// Throws if it is given twice.
  [[nodiscard]] const Option* find_single(std::string_view name) const;

  std::vector<Option> options_;
};

}  // namespace hutch::dockerfile
