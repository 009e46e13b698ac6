#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/view/template.hpp"
#include "runtime/view/template_value.hpp"

namespace hutch::view {
namespace {

constexpr std::size_t widest_field = 10'000;

bool starts_character(char byte) {
  return (byte & 0xc0) != 0x80;
}

/// One "%-8.3s" of a format.
struct Directive {
  std::string_view flags;
  std::size_t width = 0;
  std::optional<std::size_t> precision;
  char verb = 0;

  [[nodiscard]] bool has(char flag) const { return flags.find(flag) != std::string_view::npos; }
};

std::string_view take_all_of(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  return taken;
}

std::size_t take_width(std::string_view& format) {
  const std::string_view digits = take_all_of(format, "0123456789");
  const std::size_t width = parse_integer<std::size_t>(digits.empty() ? "0" : digits).value_or(~0U);
  if (width > widest_field) {
    fail(ErrorCode::invalid_argument, "a width or precision is over the limit of {}", widest_field);
  }
  return width;
}

Directive take_directive(std::string_view& format) {
  Directive directive{.flags = take_all_of(format, "+-# 0"), .width = take_width(format)};
  if (format.starts_with('.')) {
    format.remove_prefix(1);
    directive.precision = take_width(format);
  }
  if (format.find_first_of("%vsqdboxXcteEfFgG") != 0) {
    fail(ErrorCode::invalid_argument, "printf has no verb {}", quote(first_characters(format, 1)));
  }
  directive.verb = format.front();
  format.remove_prefix(1);
  return directive;
}

std::string pad_field(const Directive& directive, const std::string& text,
                      const std::string& sign = "") {
  const std::size_t size = sign.size() + std::ranges::count_if(text, starts_character);
  const std::size_t room = directive.width - std::min(directive.width, size);
  if (directive.has('-')) {
    return sign + text + std::string(room, ' ');
  }
  return directive.has('0') ? sign + std::string(room, '0') + text
                            : std::string(room, ' ') + sign + text;
}

std::string sign_of(const Directive& directive, bool is_negative) {
  if (is_negative) {
    return "-";
  }
  if (directive.has('+') && directive.verb != 'v') {
    return "+";
  }
  return directive.has(' ') ? " " : "";
}

std::optional<std::string> format_text(const Directive& directive, std::string_view text) {
  text = first_characters(text, directive.precision.value_or(text.size()));
  if (directive.verb == 's' || directive.verb == 'v') {
    return pad_field(directive, std::string(text));
  }
  if (directive.verb == 'x' || directive.verb == 'X') {
    const std::string hex = to_hex(std::vector<unsigned char>(text.begin(), text.end()));
    return pad_field(directive, directive.verb == 'x' ? hex : to_upper(hex));
  }
  return directive.verb == 'q' ? std::optional(pad_field(directive, quote_as_go(text)))
                               : std::nullopt;
}

std::optional<std::string> format_integer(const Directive& directive, std::int64_t number) {
  if (directive.verb == 'c') {
    return pad_field(directive, encode_utf8(number));
  }
  if (std::string_view("vdboxX").find(directive.verb) == std::string_view::npos) {
    return std::nullopt;
  }
  const auto bits = static_cast<std::uint64_t>(number);
  const std::string format = fmt::format("{{:{}{}}}", directive.has('#') ? "#" : "",
                                         directive.verb == 'v' ? 'd' : directive.verb);
  std::string digits = fmt::format(fmt::runtime(format), number < 0 ? 0 - bits : bits);
  digits.insert(0, std::max(directive.precision.value_or(0), digits.size()) - digits.size(), '0');
  return pad_field(directive, digits, sign_of(directive, number < 0));
}

std::optional<std::string> format_float(const Directive& directive, double number) {
  if (std::string_view("veEfFgG").find(directive.verb) == std::string_view::npos) {
    return std::nullopt;
  }
  const char verb = directive.verb == 'v' ? 'g' : directive.verb;
  const std::string digits = !directive.precision && verb == 'g'
                                 ? Value(std::abs(number)).print()
                                 : fmt::format(fmt::runtime(fmt::format("{{:.{{}}{}}}", verb)),
                                               std::abs(number), directive.precision.value_or(6));
  return pad_field(directive, digits, sign_of(directive, number < 0));
}

/// As in "int=3", which is how Go shows a value that does not suit its verb.
std::string with_go_type(const Value& value) {
  const Json& json = value.json();
  if (json.is_number()) {
    return (json.is_number_float() ? "float64=" : "int=") + value.print();
  }
  if (json.is_string() || json.is_boolean()) {
    return (json.is_string() ? "string=" : "bool=") + value.print();
  }
  return value.print();
}

void append_within_limit(std::string& text, std::string_view more) {
  if (text.size() + more.size() > Template::max_bytes) {
    fail(ErrorCode::invalid_argument, "printf makes more than {} bytes", Template::max_bytes);
  }
  text += more;
}

std::string format_operand(const Directive& directive, const Value& value);

/// The verb applies to each member.
std::string format_members(const Directive& directive, const Value& value) {
  const Json& json = value.json();
  std::string text = json.is_object() ? "map[" : "[";
  for (auto member = json.begin(); member != json.end(); ++member) {
    text += member == json.begin() ? "" : " ";
    const std::string name = json.is_object() ? member.key() : "";
    text += json.is_object() ? format_operand(directive, Value(name)) + ":" : "";
    append_within_limit(text, format_operand(directive, value.part(*member, name)));
  }
  return text + "]";
}

std::string format_operand(const Directive& directive, const Value& value) {
  const Json& json = value.json();
  std::optional<std::string> text;
  if (json.is_structured()) {
    text = format_members(directive, value);
  } else if (json.is_string()) {
    text = format_text(directive, value.text());
  } else if (json.is_number_float()) {
    text = format_float(directive, json.get<double>());
  } else if (json.is_number()) {
    text = format_integer(directive, value.integer());
  } else if (directive.verb == 'v' || (json.is_boolean() && directive.verb == 't') ||
             value.print().ends_with("[]")) {
    text = pad_field(directive, value.print());
  }
  return text ? *text : fmt::format("%!{}({})", directive.verb, with_go_type(value));
}

}  // namespace

std::string format_as_go(std::string_view format, std::span<const Value> arguments) {
  std::string text;
  for (Cut parts = cut(format, '%');; parts = cut(format, '%')) {
    text += parts.before;
    if (!parts.after) {
      break;
    }
    format = *parts.after;
    const Directive directive = take_directive(format);
    if (directive.verb == '%') {
      text += '%';
    } else if (arguments.empty()) {
      text += fmt::format("%!{}(MISSING)", directive.verb);
    } else {
      append_within_limit(text, format_operand(directive, arguments.front()));
      arguments = arguments.subspan(1);
    }
  }
  for (const Value& extra : arguments) {
    text += &extra == arguments.data() ? "%!(EXTRA " : ", ";
    append_within_limit(text, with_go_type(extra));
  }
  return arguments.empty() ? text : text + ")";
}

std::string quote_as_go(std::string_view text) {
  constexpr std::string_view special = "\a\b\f\n\r\t\v\\\"";
  constexpr std::string_view letters = R"(abfnrtv\")";
  std::string escaped;
  for (const char letter : text) {
    const std::size_t index = special.find(letter);
    escaped +=
        index == std::string_view::npos ? std::string{letter} : std::string{'\\', letters[index]};
  }
  return fmt::format("\"{}\"", printable(escaped));
}

std::string encode_utf8(std::int64_t code) {
  if (code < 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
    code = 0xfffd;
  }
  if (code < 0x80) {
    return {static_cast<char>(code)};
  }
  std::string bytes;
  // Each byte that follows takes one bit of room from the first.
  int room = 0x3f;
  for (; code > room; code >>= 6, room >>= 1) {
    bytes.insert(bytes.begin(), static_cast<char>(0x80 | (code & 0x3f)));
  }
  return static_cast<char>((~room << 1) | code) + bytes;
}

std::string_view first_characters(std::string_view text, std::size_t count) {
  const auto* end =
      std::ranges::find_if(text, [&](char byte) { return starts_character(byte) && count-- == 0; });
  return {text.begin(), end};
}

}  // namespace hutch::view
