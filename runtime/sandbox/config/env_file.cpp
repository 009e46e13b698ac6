#include "runtime/sandbox/config/env_file.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

void apply_line(std::string_view line, Variables& variables) {
  line.remove_suffix(line.ends_with('\r') ? 1 : 0);
  if (line.find('\r') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "it holds a carriage return; end lines with LF or CRLF");
  }
  if (trim(line).empty() || trim(line).starts_with('#')) {
    return;
  }
  check_text(line);
  // Blanks at the end belong to the value, if there is one.
  const std::string_view entry =
      cut(line, '=').after ? line.substr(line.find_first_not_of(" \t")) : trim(line);
  if (cut(entry, '=').before.find_first_of(" \t") != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "a name cannot hold a blank; write NAME=VALUE");
  }
  apply_env_entry(entry, variables);
}

}  // namespace

void apply_env_entry(std::string_view entry, Variables& variables) {
  const Cut parts = cut(entry, '=');
  const std::string name(parts.before);
  if (name.empty()) {
    fail(ErrorCode::invalid_argument, "a variable needs a name; write NAME=VALUE");
  }
  if (parts.after) {
    variables[name] = *parts.after;
  } else if (const char* own = std::getenv(name.c_str())) {
    variables[name] = own;
  }
}

void apply_env_file(std::string_view text, Variables& variables) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    in_context(fmt::format("line {}", ++number), [&] { apply_line(line, variables); });
  }
}

}  // namespace hutch::sandbox
