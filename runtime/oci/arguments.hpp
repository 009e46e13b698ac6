#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// runc's command lines, which follow Go's rules: one dash is as good as two, and a switch may be
// given "=true" or "=false".
namespace hutch::oci {

struct Flag {
  std::string_view name;
  /// The name of its value in the help, such as "FILE". It is empty for a switch.
  std::string_view value;
  std::string_view help;
  char letter = 0;
};

class Arguments {
 public:
  /// With `ends_at_operand`, all that follows the first operand is an operand too.
  Arguments(std::span<const std::string> words, std::span<const Flag> flags, bool ends_at_operand);

  /// For a switch, whether it is on.
  [[nodiscard]] bool has(std::string_view flag) const { return values_.contains(flag); }
  /// Returns the last value that was given.
  [[nodiscard]] std::string value(std::string_view flag, std::string_view otherwise = "") const;
  [[nodiscard]] std::vector<std::string> values(std::string_view flag) const;
  /// Returns one of `choices`. The first is the default.
  [[nodiscard]] std::string choice(std::string_view flag,
                                   const std::vector<std::string>& choices) const;
  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

 private:
  void set_switch(const Flag& flag, std::optional<std::string_view> value);

  std::map<std::string_view, std::vector<std::string>> values_;
  std::vector<std::string> operands_;
};

/// Returns a line of help for each flag.
std::string describe_flags(std::span<const Flag> flags);

}  // namespace hutch::oci
