#include "runtime/build/word_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::build {

WordReader::WordReader(std::string_view text, const std::vector<std::string>& environment)
    : rest_(text) {
  for (const std::string& entry : environment) {
    if (const Cut parts = cut(entry, '='); parts.after) {
      variables_[parts.before] = *parts.after;
    }
  }
}

std::string WordReader::read(std::string_view separators) {
  std::string word = read_until(separators);
  rest_ = trim(rest_);
  return word;
}

std::vector<std::string> WordReader::read_all() {
  std::vector<std::string> words;
  while (!at_end()) {
    words.push_back(read(blanks));
  }
  return words;
}

std::string WordReader::expand(std::string_view text) {
  rest_ = text;
  return read("");
}

char WordReader::take() {
  return std::exchange(rest_, rest_.substr(1)).front();
}

std::string WordReader::read_until(std::string_view separators) {
  std::string word;
  char open_quote = 0;
  while (!at_end() && (open_quote != 0 || separators.find(rest_.front()) == std::string::npos)) {
    const char letter = take();
    if (open_quote != 0 ? letter == open_quote : letter == '"' || letter == '\'') {
      open_quote = open_quote != 0 ? '\0' : letter;
    } else if (open_quote != '\'' && letter == '$') {
      word += read_variable();
    } else if (open_quote != '\'' && letter == '\\' && !at_end() &&
               (open_quote == 0 || rest_.substr(0, 1).find_first_of(R"("$\)") == 0)) {
      word += take();
    } else {
      word += letter;
    }
  }
  if (open_quote != 0) {
    fail(ErrorCode::invalid_argument, "a quote is not closed");
  }
  return word;
}

std::string WordReader::read_variable() {
  const bool has_braces = rest_.starts_with('{');
  rest_.remove_prefix(has_braces ? 1 : 0);
  const auto* end = std::ranges::find_if(rest_, [](char letter) {
    const char lower = static_cast<char>(letter | 0x20);
    return (lower < 'a' || lower > 'z') && (letter < '0' || letter > '9') && letter != '_';
  });
  const std::string_view name(rest_.begin(), end);
  rest_.remove_prefix(name.size());
  if (name.empty() && !has_braces) {
    return "$";
  }
  const auto found = variables_.find(name);
  const auto value = found != variables_.end() ? std::optional(found->second) : std::nullopt;
  if ((size_ += value.value_or("").size()) > max_size) {
    fail(ErrorCode::invalid_argument, "its variables are larger than the limit of {}",
         format_size(max_size));
  }
  std::string result = has_braces && !rest_.starts_with('}') ? read_modifier(name, value)
                                                             : std::string(value.value_or(""));
  if (has_braces && (name.empty() || at_end() || take() != '}')) {
    fail(ErrorCode::invalid_argument, "expected ${{NAME}}, with a name and a closing brace");
  }
  return result;
}

std::string WordReader::read_modifier(std::string_view name,
                                      std::optional<std::string_view> value) {
  // With a colon, a variable that is empty counts as one that is not set.
  const bool has_colon = rest_.starts_with(':') && take() == ':';
  const std::string text(value.value_or(""));
  const bool is_set = value && !(has_colon && text.empty());
  const char modifier = at_end() ? '\0' : take();
  if (modifier != '-' && modifier != '+' && modifier != '?') {
    fail(ErrorCode::unsupported, "write a variable as $NAME, ${{NAME}}, or with :-, :+ or :?");
  }
  if (++depth_ > max_depth) {
    fail(ErrorCode::invalid_argument, "variables are nested more than {} deep", max_depth);
  }
  std::string word = read_until("}");
  --depth_;
  if (modifier == '+') {
    return is_set ? word : "";
  }
  if (modifier == '?' && !is_set) {
    fail(ErrorCode::invalid_argument, "the variable {} is not set", name);
  }
  return is_set ? text : word;
}

}  // namespace hutch::build
