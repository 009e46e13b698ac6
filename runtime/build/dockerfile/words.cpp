#include "runtime/build/dockerfile/words.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hutch::dockerfile {
namespace {

bool is_quote(char letter) {
  return letter == '"' || letter == '\'';
}

/// `closers` is a stack of the characters that will end the quotes and brackets that are open.
/// Updates it for the start of `text`, and returns how many characters that took.
std::size_t follow_nesting(std::string_view text, char escape, std::string& closers) {
  const char letter = text.front();
  const char closer = closers.empty() ? '\0' : closers.back();
  if (letter == closer && !closers.empty()) {
    closers.pop_back();
  } else if (closer == '\'') {
    return 1;
  } else if (letter == escape) {
    return 2;
  } else if (text.starts_with("${")) {
    closers += '}';
  } else if (closer != '"' && text.starts_with("$((")) {
    closers += "))";
    return 3;
  } else if (closer == ')' && letter == '(') {
    closers += ')';
  } else if (closer != '"' && is_quote(letter)) {
    closers += letter;
  }
  return 1;
}

}  // namespace

std::string_view take_word(std::string_view& text, char escape) {
  std::string closers;
  std::size_t size = 0;
  while (size < text.size() &&
         (!closers.empty() || blanks.find(text[size]) == std::string_view::npos)) {
    size += follow_nesting(text.substr(size), escape, closers);
  }
  const std::string_view word = text.substr(0, size);
  text.remove_prefix(std::min(text.find_first_not_of(blanks, word.size()), text.size()));
  return word;
}

Words split_words(std::string_view text, char escape) {
  Words words;
  for (text = trim(text); !text.empty();) {
    words.emplace_back(take_word(text, escape));
  }
  return words;
}

std::string unquote(std::string_view word, char escape) {
  std::string plain;
  char open_quote = 0;
  for (std::size_t at = 0; at < word.size(); ++at) {
    const char letter = word[at];
    if (open_quote != 0 ? letter == open_quote : is_quote(letter)) {
      open_quote = open_quote != 0 ? '\0' : letter;
    } else if (letter == escape && at + 1 < word.size()) {
      plain += word[++at];
    } else {
      plain += letter;
    }
  }
  if (open_quote != 0) {
    fail(ErrorCode::invalid_argument, "a quote is not closed");
  }
  return plain;
}

std::optional<Words> try_parse_array(std::string_view text) {
  // A shell's test such as [[ "$A" = b ]] starts as JSON does, so the whole text is checked first.
  const auto keep_nothing = [](int /*depth*/, Json::parse_event_t /*event*/, Json& /*value*/) {
    return false;
  };
  if (!text.starts_with('[') || try_parse_json(text, keep_nothing).is_discarded()) {
    return std::nullopt;
  }
  const auto only_strings = [](int depth, Json::parse_event_t /*event*/, Json& value) {
    if (depth > 0 && !value.is_string()) {
      fail(ErrorCode::invalid_argument, "its array may hold only strings");
    }
    return true;
  };
  auto words = parse_json(text, only_strings).get<Words>();
  std::ranges::for_each(words, check_text);
  return words;
}

}  // namespace hutch::dockerfile
