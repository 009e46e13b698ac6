#include "runtime/config/shell_words.hpp"

#include "base/error.hpp"

namespace hutch::sandbox {
namespace {

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

char take(std::string_view& text) {
  if (text.empty()) {
    fail(ErrorCode::invalid_argument, "it ends inside quotes, or with a backslash");
  }
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

/// A backslash before a newline joins the lines.
void take_escaped(std::string_view& text, std::string& word) {
  if (const char letter = take(text); letter != '\n') {
    word += letter;
  }
}

void take_quoted(std::string_view& text, char closing, std::string& word) {
  for (char letter = take(text); letter != closing; letter = take(text)) {
    if (closing == '"' && letter == '\\' && !text.empty() && is_one_of(text[0], "\"\\$`\n")) {
      take_escaped(text, word);
    } else {
      word += letter;
    }
  }
}

}  // namespace

std::vector<std::string> split_shell_words(std::string_view text) {
  std::vector<std::string> words;
  for (bool in_word = false; !text.empty();) {
    const char letter = take(text);
    if (letter == '\\' && text.starts_with('\n')) {
      take(text);
      continue;
    }
    if (is_one_of(letter, " \t\r\n")) {
      in_word = false;
      continue;
    }
    std::string& word = std::exchange(in_word, true) ? words.back() : words.emplace_back();
    if (is_one_of(letter, "'\"")) {
      take_quoted(text, letter, word);
    } else {
      word += letter == '\\' ? take(text) : letter;
    }
  }
  return words;
}

}  // namespace hutch::sandbox
