#include "runtime/build/dockerfile/expander.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/build/dockerfile/limits.hpp"
#include "runtime/build/dockerfile/pattern.hpp"

namespace hutch::dockerfile {
namespace {

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

[[noreturn]] void refuse_braces() {
  fail(ErrorCode::invalid_argument, "expected ${{NAME}}, with a name and a closing brace");
}

}  // namespace

std::string Expander::word(std::string_view text) {
  rest_ = text;
  in_heredoc_ = false;
  return read_until("");
}

std::string Expander::heredoc(std::string_view text) {
  rest_ = text;
  in_heredoc_ = true;
  return read_until("");
}

char Expander::take() {
  return std::exchange(rest_, rest_.substr(1)).front();
}

bool Expander::skip(char letter) {
  return rest_.starts_with(letter) && take() == letter;
}

std::string Expander::read_until(std::string_view ends, Reading reading) {
  const char escape = in_heredoc_ ? '\\' : escape_;
  const std::string_view quotes = in_heredoc_ ? "" : "\"'";
  std::string result;
  char open_quote = 0;
  while (!rest_.empty() && (open_quote != 0 || !is_one_of(rest_.front(), ends))) {
    const char letter = take();
    if (open_quote != 0 ? letter == open_quote : is_one_of(letter, quotes)) {
      open_quote = open_quote != 0 ? '\0' : letter;
    } else if (open_quote != '\'' && letter == '$') {
      result += read_variable();
    } else if (open_quote != '\'' && letter == escape) {
      result += read_escaped(open_quote != 0, reading);
    } else {
      result += letter;
    }
  }
  if (open_quote != 0) {
    fail(ErrorCode::invalid_argument, "a quote is not closed");
  }
  return result;
}

std::string Expander::read_escaped(bool is_quoted, Reading reading) {
  if (rest_.empty()) {
    return "";
  }
  if (is_quoted && rest_.front() != escape_ && !is_one_of(rest_.front(), "\"$")) {
    return {escape_};
  }
  return std::string(reading == Reading::pattern ? "\\" : "") + take();
}

std::string_view Expander::read_name(bool has_braces) {
  const auto is_in_name = [&](char letter) {
    const char lower = static_cast<char>(letter | 0x20);
    return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' ||
           (has_braces && static_cast<unsigned char>(letter) >= 0x80);
  };
  // As in a shell, "$1" and "$@" are variables too, though they are seldom set.
  const char* end = rest_.begin();
  if (!rest_.empty() && is_one_of(rest_.front(), "@*#?-$!")) {
    ++end;
  } else if (!rest_.empty() && is_digit(rest_.front())) {
    end = std::ranges::find_if_not(rest_, is_digit);
  } else {
    end = std::ranges::find_if_not(rest_, is_in_name);
  }
  const std::string_view name(rest_.begin(), end);
  rest_.remove_prefix(name.size());
  return name;
}

std::string Expander::read_variable() {
  const bool has_braces = skip('{');
  const std::string_view name = read_name(has_braces);
  if (name.empty() && !has_braces) {
    return "$";
  }
  if (name.empty() || (has_braces && rest_.empty())) {
    refuse_braces();
  }
  const auto found = variables_.find(name);
  const auto value =
      found != variables_.end() ? std::optional<std::string_view>(found->second) : std::nullopt;
  count(value.value_or("").size());
  if (!has_braces || skip('}')) {
    return std::string(value.value_or(""));
  }
  if (++depth_ > limits::nesting) {
    fail(ErrorCode::invalid_argument, "variables are nested more than {} deep", limits::nesting);
  }
  std::string result = is_one_of(rest_.front(), "#%/") ? read_pattern_modifier(value.value_or(""))
                                                       : read_modifier(name, value);
  --depth_;
  if (!skip('}')) {
    refuse_braces();
  }
  return result;
}

std::string Expander::read_modifier(std::string_view name, std::optional<std::string_view> value) {
  // With a colon, a variable that is empty counts as one that is not set.
  const bool has_colon = skip(':');
  const std::string_view text = value.value_or("");
  const bool is_set = value && !(has_colon && text.empty());
  const char modifier = rest_.empty() ? '\0' : take();
  if (!is_one_of(modifier, "-+?")) {
    fail(ErrorCode::unsupported,
         "a variable's modifier must be one of :- - :+ + :? ? # ## % %% / and //");
  }
  const std::string_view written = rest_;
  std::string other = read_until("}");
  if (modifier == '+') {
    return is_set ? other : "";
  }
  if (modifier == '?' && !is_set) {
    const std::string_view message = written.substr(0, written.size() - rest_.size());
    fail(ErrorCode::invalid_argument, "the variable {} is {}{}{}", printable(name),
         value ? "empty" : "not set", message.empty() ? "" : ": ", printable(message));
  }
  return is_set ? std::string(text) : other;
}

std::string Expander::read_pattern_modifier(std::string_view value) {
  const char modifier = take();
  const bool is_doubled = skip(modifier);
  const std::string pattern = read_until(modifier == '/' ? "/}" : "}", Reading::pattern);
  if (modifier != '/') {
    const auto remove = modifier == '#' ? remove_prefix : remove_suffix;
    return remove(value, pattern, is_doubled ? Match::longest : Match::shortest, budget_);
  }
  const std::string replacement = skip('/') ? read_until("}") : "";
  std::string result = replace_matches(value, pattern, replacement, is_doubled, budget_);
  count(result.size() - std::min(result.size(), value.size()));
  return result;
}

void Expander::count(std::size_t bytes) {
  size_ += bytes;
  if (size_ > limits::expansion) {
    fail(ErrorCode::invalid_argument, "its variables are larger than the limit of {}",
         format_size(limits::expansion));
  }
  budget_.spend(bytes);
}

}  // namespace hutch::dockerfile
