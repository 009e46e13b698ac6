#include "runtime/cli/env_file.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/error.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

/// A name alone is passed over if we lack that variable, so a line in another format would be too.
void check_name(std::string_view name, bool has_value) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (name.find_first_of(" \t") != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "a name cannot hold a blank; write NAME=VALUE");
  }
  if (std::ranges::any_of(name, [](char byte) { return (byte & 0x80) != 0; })) {
    fail(ErrorCode::invalid_argument,
         "a name must be ASCII; look for an invisible character, such as a no-break space");
  }
  if (!has_value && to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument, "it has no '='; write NAME=VALUE");
  }
}

using ApplyEntry = std::function<void(std::string_view entry)>;

void apply_line(std::string_view line, const ApplyEntry& apply) {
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
  const Cut parts = cut(entry, '=');
  check_name(parts.before, parts.after.has_value());
  apply(entry);
}

void apply_lines(std::string_view bytes, const ApplyEntry& apply) {
  const std::string text = decode_saved_text(bytes);
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    in_context(fmt::format("line {}", ++number), [&] { apply_line(line, apply); });
  }
}

}  // namespace

void apply_env_entry(std::string_view entry, SandboxConfig::Variables& variables) {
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

void apply_label_entry(std::string_view entry, SandboxConfig::Labels& labels) {
  const Cut parts = cut(entry, '=');
  labels[std::string(parts.before)] = parts.after.value_or("");
}

void apply_env_file(std::string_view bytes, SandboxConfig::Variables& variables) {
  apply_lines(bytes, [&](std::string_view entry) { apply_env_entry(entry, variables); });
}

void apply_label_file(std::string_view bytes, SandboxConfig::Labels& labels) {
  apply_lines(bytes, [&](std::string_view entry) { apply_label_entry(entry, labels); });
}

}  // namespace hutch::cli
