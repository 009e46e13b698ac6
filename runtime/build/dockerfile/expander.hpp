#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/build/dockerfile/budget.hpp"

namespace hutch::dockerfile {

using Variables = std::map<std::string, std::string, std::less<>>;

/// Expands the words of one instruction. A value may be a secret, so no error shows one.
class Expander {
 public:
  Expander(const Variables& variables, char escape, Budget& budget)
      : variables_(variables), escape_(escape), budget_(budget) {}

  [[nodiscard]] char escape() const { return escape_; }

  /// Resolves quotes, escapes and variables. The result is one word, whatever blanks it holds.
  std::string word(std::string_view text);
  /// In a here-document, quotes are plain and the escape character is always a backslash.
  std::string heredoc(std::string_view text);

 private:
  /// In a pattern, an escaped character keeps its backslash.
  enum class Reading { text, pattern };

  char take();
  bool skip(char letter);
  std::string read_until(std::string_view ends, Reading reading = Reading::text);
  std::string read_escaped(bool is_quoted, Reading reading);
  std::string_view read_name(bool has_braces);
  std::string read_variable();
  std::string read_modifier(std::string_view name, std::optional<std::string_view> value);
  std::string read_pattern_modifier(std::string_view value);
  void count(std::size_t bytes);

  const Variables& variables_;
  char escape_;
  Budget& budget_;

  std::string_view rest_;
  bool in_heredoc_ = false;
  std::size_t depth_ = 0;
  std::size_t size_ = 0;
};

}  // namespace hutch::dockerfile
