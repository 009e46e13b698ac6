#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::build {

/// Reads the words of a Dockerfile's instruction. A value may be a secret, so no error shows one.
class WordReader {
 public:
  static constexpr std::string_view blanks = " \t";
  /// Of the values that its variables stand for, together.
  static constexpr std::size_t max_size = 1 << 20;
  /// Of "${A:-${B:-...}}".
  static constexpr std::size_t max_depth = 32;

  /// `environment` has NAME=VALUE entries.
  WordReader(std::string_view text, const std::vector<std::string>& environment);

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// Reads up to the first of `separators` outside quotes, and passes over the blanks after it.
  /// Resolves quotes, escapes and variables.
  std::string read(std::string_view separators);
  /// Reads all that is left, as words that blanks separate.
  std::vector<std::string> read_all();
  /// Reads all of another text as one word.
  std::string expand(std::string_view text);

 private:
  char take();
  std::string read_until(std::string_view separators);
  std::string read_variable();
  std::string read_modifier(std::string_view name, std::optional<std::string_view> value);

  std::string_view rest_;
  std::map<std::string_view, std::string_view> variables_;
  std::size_t depth_ = 0;
  std::size_t size_ = 0;
};

}  // namespace hutch::build
