#include "runtime/config/yaml_document.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

/// yaml-cpp takes a lone carriage return for a letter, so a comment would hide all that follows.
std::string with_line_feeds(std::string_view text) {
  std::string result;
  char last = 0;
  for (const char letter : text) {
    if (letter != '\n' || last != '\r') {
      result += letter == '\r' ? '\n' : letter;
    }
    last = letter;
  }
  return result;
}

bool is_json(std::string_view text) {
  return trim(text).starts_with('{');
}

/// JSON writes a character above U+FFFF as two escapes, which YAML knows only as one.
std::string join_surrogates(std::string_view json) {
  const auto unit_at = [&](std::size_t at) {
    const bool is_escape = at + 6 <= json.size() && json.substr(at, 2) == "\\u";
    return is_escape ? parse_integer<unsigned>(json.substr(at + 2, 4), 16).value_or(0) : 0;
  };
  std::string text;
  while (!json.empty()) {
    std::size_t length = json[0] == '\\' ? 2 : 1;
    if (unit_at(0) >> 10 == 0x36 && unit_at(6) >> 10 == 0x37) {
      text +=
          fmt::format("\\U{:08x}", 0x10000 + ((unit_at(0) & 0x3ff) << 10 | (unit_at(6) & 0x3ff)));
      length = 12;
    } else {
      text += json.substr(0, length);
    }
    json.remove_prefix(std::min(length, json.size()));
  }
  return text;
}

/// yaml-cpp notices a quote that is never closed only if no line break ends the text. Otherwise
/// that value swallows the keys after it.
void require_closed_quotes(const std::string& text) {
  (void)YAML::LoadAll(text.substr(0, text.find_last_not_of(" \t\n") + 1));
}

std::string explain(const YAML::Exception& error, std::string_view text) {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return "it ends inside a quote that was never closed";
  }
  if (error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR)) {
    return "a star starts an alias, and this one has no anchor; write '*.example.com' in quotes";
  }
  // The parser's own words would send the reader looking for something that they can see.
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::size_t at = std::min<std::size_t>(error.mark.line, lines.size() - 1);
  if (lines[at].substr(0, lines[at].find_first_not_of(" \t")).find('\t') != std::string::npos &&
      !is_json(text)) {
    return "it is indented with a tab; YAML takes spaces only";
  }
  const auto has_no_break_space = [&](std::size_t line) {
    return lines[line].find("\u00a0") != std::string::npos;
  };
  if (has_no_break_space(at) || (at > 0 && has_no_break_space(at - 1))) {
    return printable(error.msg) + "; replace the no-break space in this line or the one before";
  }
  return "it is neither YAML nor JSON: " + printable(error.msg);
}

}  // namespace

YAML::Node parse_yaml_document(std::string_view bytes) {
  std::string text = with_line_feeds(decode_saved_text(bytes));
  if (is_json(text)) {
    text = join_surrogates(text);
  }
  try {
    require_closed_quotes(text);
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() != 1 || !documents[0].IsMap()) {
      const int line = documents.empty() ? 0 : documents.back().Mark().line;
      fail(ErrorCode::invalid_argument, "line {}: expected one set of keys, as in 'mem_limit: 1g'",
           line + 1);
    }
    return documents[0];
  } catch (const YAML::Exception& error) {
    fail(ErrorCode::invalid_argument, "line {}: {}", error.mark.line + 1, explain(error, text));
  }
}

}  // namespace hutch::sandbox
