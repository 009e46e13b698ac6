#include "runtime/build/instructions.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

// A value may be a secret, so no error shows one.
namespace hutch::build {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view blanks = " \t";

class WordReader {
 public:
  WordReader(std::string_view text, const Words& environment)
      : rest_(text), environment_(environment) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// Reads up to the first of `separators` outside quotes. Resolves quotes, escapes and variables.
  std::string read(std::string_view separators) {
    std::string word;
    char open_quote = 0;
    while (!at_end() && (open_quote != 0 || separators.find(rest_.front()) == std::string::npos)) {
      const char letter = take();
      if (open_quote != 0 ? letter == open_quote : letter == '"' || letter == '\'') {
        open_quote = open_quote != 0 ? '\0' : letter;
      } else if (open_quote != '\'' && letter == '$') {
        word += read_variable();
      } else if (open_quote != '\'' && letter == '\\' && !at_end() &&
                 (open_quote == 0 || rest_.find_first_of(R"("$\)") == 0)) {
        word += take();
      } else {
        word += letter;
      }
    }
    if (open_quote != 0) {
      fail(ErrorCode::invalid_argument, "a quote is not closed");
    }
    rest_ = trim(rest_);
    return word;
  }

 private:
  char take() { return std::exchange(rest_, rest_.substr(1)).front(); }

  std::string_view read_variable() {
    const bool has_braces = rest_.starts_with('{');
    rest_.remove_prefix(has_braces ? 1 : 0);
    const auto* end = std::ranges::find_if(rest_, [](char letter) {
      const char lower = static_cast<char>(letter | 0x20);
      return (lower < 'a' || lower > 'z') && (letter < '0' || letter > '9') && letter != '_';
    });
    const std::string_view name(rest_.begin(), end);
    rest_.remove_prefix(name.size());
    if (has_braces && (name.empty() || at_end() || take() != '}')) {
      fail(ErrorCode::unsupported, "a variable can only be written as $NAME or ${{NAME}}");
    }
    if (name.empty()) {
      return "$";
    }
    const auto found = std::ranges::find(
        environment_, name, [](const std::string& entry) { return cut(entry, '=').before; });
    return found != environment_.end() ? cut(*found, '=').after.value_or("") : "";
  }

  std::string_view rest_;
  const Words& environment_;
};

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_of(blanks));
}

}  // namespace

Words parse_instruction(std::string_view instruction, const Words& environment) {
  instruction = trim(instruction);
  const std::string_view keyword = first_word(instruction);
  if (to_upper(keyword) != "ENV") {
    fail(ErrorCode::unsupported, "only ENV NAME=VALUE is supported, not {}",
         quote(cut(keyword, '=').before));
  }
  if (instruction.find('\n') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "it has several lines; give each as a change of its own");
  }
  const std::string_view arguments = trim(instruction.substr(keyword.size()));
  WordReader reader(arguments, environment);
  Words entries;
  if (cut(first_word(arguments), '=').after) {
    while (!reader.at_end()) {
      entries.push_back(reader.read(blanks));
    }
  } else {
    // In the older form, `ENV NAME VALUE`, the value is the rest of the line.
    const std::string name = reader.read(blanks);
    entries.push_back(reader.at_end() ? name : name + "=" + reader.read(""));
  }
  for (const std::string& entry : entries) {
    if (const Cut parts = cut(entry, '='); parts.before.empty() || !parts.after) {
      fail(ErrorCode::invalid_argument, "expected ENV NAME=VALUE, with quotes around any blanks");
    }
  }
  return entries;
}

}  // namespace hutch::build
