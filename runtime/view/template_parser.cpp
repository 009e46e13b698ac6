#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/view/template.hpp"
#include "runtime/view/template_functions.hpp"
#include "runtime/view/template_tree.hpp"

namespace hutch::view {
namespace {

constexpr std::string_view template_spaces = " \t\r\n";

bool is_template_space(char letter) {
  return template_spaces.find(letter) != std::string_view::npos;
}

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_name_letter(char letter) {
  const char lower = static_cast<char>(letter | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' ||
         (letter & 0x80) != 0;
}

std::optional<Json> parse_number(std::string_view text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  text.remove_prefix(text.find_first_of("+-") == 0 ? 1 : 0);
  if (text.find('.') != std::string_view::npos) {
    const std::optional<double> value = parse_decimal(text);
    return value ? std::optional<Json>(sign * *value) : std::nullopt;
  }
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const int base = text.starts_with('0') ? 8 : 10;
  const auto value = parse_integer<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : base);
  if (!value || *value > INT64_MAX) {
    return std::nullopt;
  }
  return std::optional<Json>(sign * static_cast<std::int64_t>(*value));
}

class TemplateParser {
 public:
  explicit TemplateParser(std::string_view text) : text_(text), rest_(text) {}

  TemplateTree parse() {
    if (const std::string_view closer = parse_nodes(tree_.nodes); !closer.empty()) {
      refuse(fmt::format("unexpected {}", closer));
    }
    return std::move(tree_);
  }

 private:
  struct Variable {
    std::string_view name;
    std::size_t slot;
  };

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorCode::invalid_argument, "the template, at byte {}: {}",
         text_.size() - rest_.size() + 1, problem);
  }

  [[noreturn]] void refuse_next() const {
    refuse(rest_.empty() ? "an action is not closed" : "unexpected " + quote(rest_.substr(0, 1)));
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view token) {
    return rest_.starts_with(token) && !take(token.size()).empty();
  }

  bool skip_spaces() { return !take(rest_.find_first_not_of(template_spaces)).empty(); }

  [[nodiscard]] std::string_view next_name() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_name_letter)};
  }

  std::string_view take_name() { return take(next_name().size()); }

  bool accept_keyword(std::string_view keyword) {
    return next_name() == keyword && accept(keyword);
  }

  void descend() {
    if (++depth_ > Template::max_depth) {
      refuse(fmt::format("it is nested more than {} deep", Template::max_depth));
    }
  }

  /// A trim marker needs a space beside it, so that "{{-3}}" is a number.
  [[nodiscard]] bool at_trimming_close() const {
    return rest_.starts_with("-}}") && is_template_space(text_[text_.size() - rest_.size() - 1]);
  }

  [[nodiscard]] bool at_close() const { return rest_.starts_with("}}") || at_trimming_close(); }

  void close_action() {
    skip_spaces();
    if (at_trimming_close()) {
      take(3);
      skip_spaces();
    } else if (!accept("}}")) {
      refuse_next();
    }
  }

  /// Adds the text before the next action, and enters that. Returns false if there is none.
  bool open_action(std::vector<Node>& nodes) {
    std::string_view text = take(rest_.find("{{"));
    const bool found = accept("{{");
    if (rest_.size() > 1 && rest_[0] == '-' && is_template_space(rest_[1])) {
      take(2);
      text = text.substr(0, text.find_last_not_of(template_spaces) + 1);
    }
    if (!text.empty()) {
      nodes.push_back({.text = std::string(text)});
    }
    return found;
  }

  /// Returns the keyword that ended the list, "else" or "end", or nothing at the end of the text.
  std::string_view parse_nodes(std::vector<Node>& nodes) {
    while (open_action(nodes)) {
      if (accept("/*")) {
        take(rest_.find("*/"));
        accept("*/");
        close_action();
        continue;
      }
      skip_spaces();
      if (next_name() == "else" || next_name() == "end") {
        return take_name();
      }
      nodes.push_back(parse_action());
    }
    return {};
  }

  Node parse_action() {
    constexpr std::size_t longest_shown = 100;
    const std::string_view start = rest_.substr(0, longest_shown);
    Node node{.kind = Node::Kind::action, .text = std::string(start.substr(0, start.find("}}")))};
    if (accept_keyword("if")) {
      parse_block(node, Node::Kind::if_block);
    } else if (accept_keyword("with")) {
      parse_block(node, Node::Kind::with_block);
    } else if (accept_keyword("range")) {
      parse_block(node, Node::Kind::range_block);
    } else if (next_name() == "break" || next_name() == "continue") {
      if (loops_ == 0) {
        refuse(fmt::format("{} outside a range", next_name()));
      }
      node.kind = take_name() == "break" ? Node::Kind::break_loop : Node::Kind::continue_loop;
      close_action();
    } else {
      node.pipeline = parse_pipeline();
      close_action();
    }
    return node;
  }

  void parse_block(Node& node, Node::Kind kind) {
    descend();
    const std::size_t outer_variables = scope_.size();
    const std::size_t loop = kind == Node::Kind::range_block ? 1 : 0;
    node.kind = kind;
    node.pipeline = parse_pipeline(1 + loop);
    close_action();
    loops_ += loop;
    const std::string_view closer = parse_nodes(node.body);
    loops_ -= loop;
    skip_spaces();
    if (closer != "else") {
      close_block(closer);
    } else if (loop == 0 && next_name() == (kind == Node::Kind::if_block ? "if" : "with")) {
      node.otherwise.push_back(parse_action());
    } else {
      close_action();
      close_block(parse_nodes(node.otherwise));
    }
    scope_.resize(outer_variables);
    --depth_;
  }

  void close_block(std::string_view closer) {
    if (closer != "end") {
      refuse("expected {{end}}");
    }
    close_action();
  }

  [[nodiscard]] std::size_t slot_of(std::string_view name) const {
    const auto found = std::find_if(scope_.rbegin(), scope_.rend(),
                                    [&](const Variable& one) { return one.name == name; });
    if (found == scope_.rend()) {
      refuse(fmt::format("the variable ${} is not defined", printable(name)));
    }
    return found->slot;
  }

  /// Reads "$a, $b", if ":=" or "=" follows that.
  std::vector<std::string_view> take_targets(std::size_t most) {
    const std::string_view start = rest_;
    std::vector<std::string_view> names;
    while (names.size() < most && (names.empty() || accept(","))) {
      skip_spaces();
      if (!accept("$")) {
        names.clear();
        break;
      }
      names.push_back(take_name());
      skip_spaces();
    }
    if (names.empty() || !(rest_.starts_with(":=") || rest_.starts_with('='))) {
      rest_ = start;
      return {};
    }
    return names;
  }

  Pipeline parse_pipeline(std::size_t most_variables = 1) {
    const std::vector<std::string_view> targets = take_targets(most_variables);
    const bool declares = !targets.empty() && !accept("=") && accept(":=");
    Pipeline pipeline;
    do {
      pipeline.commands.push_back(parse_command());
    } while (accept("|"));
    for (const std::string_view name : targets) {
      if (declares) {
        scope_.push_back({name, tree_.slots++});
      }
      pipeline.variables.push_back(slot_of(name));
    }
    return pipeline;
  }

  Command parse_command() {
    Command command;
    skip_spaces();
    for (bool separated = true; !at_close() && rest_.find_first_of("|)") != 0;) {
      if (!separated) {
        refuse_next();
      }
      command.push_back(parse_term());
      separated = skip_spaces();
    }
    if (command.empty()) {
      refuse("a value is missing");
    }
    return command;
  }

  [[nodiscard]] bool at_field() const {
    return rest_.size() > 1 && rest_[0] == '.' && is_name_letter(rest_[1]) && !is_digit(rest_[1]);
  }

  Term parse_term() {
    Term term;
    if (accept("$")) {
      term = {.kind = Term::Kind::variable, .slot = slot_of(take_name())};
    } else if (accept("(")) {
      descend();
      term = {.kind = Term::Kind::pipeline, .pipeline = parse_pipeline()};
      --depth_;
      if (!accept(")")) {
        refuse("a parenthesis is not closed");
      }
    } else if (!at_field()) {
      return parse_plain_term();
    }
    while (at_field() && accept(".")) {
      term.fields.emplace_back(take_name());
    }
    return term;
  }

  /// Reads a term that can have no fields.
  Term parse_plain_term() {
    const auto constant = [](Json value) {
      return Term{.kind = Term::Kind::constant, .constant = std::move(value)};
    };
    if (rest_.find_first_of("\"`") == 0) {
      return constant(take_string());
    }
    if (rest_.starts_with('.') && (rest_.size() == 1 || !is_digit(rest_[1]))) {
      take(1);
      return {};
    }
    if (rest_.find_first_of("+-.0123456789") == 0) {
      const std::string_view text = take(rest_.find_first_of(" \t\r\n|)}"));
      const std::optional<Json> number = parse_number(text);
      if (!number) {
        refuse(quote(text) + " is not a number");
      }
      return constant(*number);
    }
    const std::string_view name = take_name();
    if (name.empty()) {
      refuse_next();
    }
    if (name == "true" || name == "false" || name == "nil") {
      return constant(name == "nil" ? Json() : Json(name == "true"));
    }
    if (!is_function(name)) {
      refuse(fmt::format("the function {} is not defined", quote(name)));
    }
    return {.kind = Term::Kind::function, .function = std::string(name)};
  }

  std::string take_string() {
    const std::string_view mark = take(1);
    std::string text;
    while (!accept(mark)) {
      if (rest_.empty() || (mark != "`" && rest_.starts_with('\n'))) {
        refuse("a quote is not closed");
      }
      text += mark != "`" && accept("\\") ? take_escape() : std::string(take(1));
    }
    return text;
  }

  std::string take_escape() {
    constexpr std::string_view letters = R"(abfnrtv\")";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\\"";
    if (rest_.find_first_of(letters) == 0) {
      return {meanings[letters.find(take(1))]};
    }
    if (rest_.find_first_of("uU") == 0) {
      const std::size_t digits = take(1) == "u" ? 4 : 8;
      if (const auto code = parse_integer<std::uint32_t>(take(digits), 16)) {
        return encode_utf8(*code);
      }
    } else if (const bool is_hex = accept("x"); const auto byte = parse_integer<std::uint8_t>(
                                                    take(is_hex ? 2 : 3), is_hex ? 16 : 8)) {
      return {static_cast<char>(*byte)};
    }
    refuse("a string has an unknown escape");
  }

  std::string_view text_;
  std::string_view rest_;
  TemplateTree tree_;
  std::vector<Variable> scope_ = {{"", 0}};
  std::size_t depth_ = 0;
  std::size_t loops_ = 0;
};

}  // namespace

TemplateTree parse_template(std::string_view text) {
  if (text.size() > Template::max_size) {
    fail(ErrorCode::invalid_argument, "the template is larger than the limit of {}",
         format_size(Template::max_size));
  }
  return TemplateParser(text).parse();
}

}  // namespace hutch::view
