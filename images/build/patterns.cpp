#include "images/build/patterns.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <optional>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// Returns the bytes of the next UTF-8 character as one number, which sorts as the characters do. A
/// byte that begins none counts as one character.
char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  std::size_t size = std::countl_one(first);
  if (size < 2 || !is_utf8(text.substr(0, size))) {
    size = 1;
  }
  char32_t character = 0;
  for (const char byte : text.substr(0, size)) {
    character = character << 8 | static_cast<unsigned char>(byte);
  }
  text.remove_prefix(size);
  return character;
}

bool skip_sign(std::string_view& text, char sign) {
  const bool is_there = text.starts_with(sign);
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

char32_t take_class_member(std::string_view& rest) {
  skip_sign(rest, '\\');
  if (rest.empty()) {
    fail(ErrorCode::invalid_argument, "a '[' is not closed");
  }
  return take_character(rest);
}

/// Unlike `clean_path`, this keeps a leading "..", with which a pattern matches nothing.
std::string clean_pattern(std::string_view text) {
  std::string clean = std::filesystem::path(text).lexically_normal();
  if (clean.ends_with('/')) {
    clean.pop_back();
  }
  return clean.substr(clean.starts_with('/') ? 1 : 0);
}

std::optional<Matcher::Rule> parse_rule(std::string_view line) {
  line = trim(line);
  const bool is_exception = skip_sign(line, '!');
  line = trim(line);
  if (line.empty() && is_exception) {
    fail(ErrorCode::invalid_argument, "a '!' needs a pattern after it");
  }
  if (line.empty()) {
    return std::nullopt;
  }
  return Matcher::Rule{Pattern(clean_pattern(line), Pattern::Syntax::path), is_exception};
}

}  // namespace

bool has_wildcards(std::string_view text) {
  for (std::size_t index = 0; index < text.size(); index += text[index] == '\\' ? 2 : 1) {
    if (text[index] == '*' || text[index] == '?' || text[index] == '[') {
      return true;
    }
  }
  return false;
}

bool Pattern::Token::admits(char32_t character) const {
  const auto holds = [&](const auto& range) {
    return range.first <= character && character <= range.second;
  };
  return std::ranges::any_of(ranges, holds) != is_negated;
}

Pattern::Pattern(std::string_view text, Syntax syntax) try {
  for (std::string_view rest = text; !rest.empty();) {
    if (!has_wildcards(rest.substr(0, 1))) {
      add_literal(rest);
      continue;
    }
    ending_.clear();
    if (syntax == Syntax::path && rest.starts_with("**")) {
      add_double_star(rest);
    } else if (skip_sign(rest, '[')) {
      add_class(rest);
    } else {
      const auto kind = take_character(rest) == '*' ? Token::Kind::many : Token::Kind::one;
      tokens_.push_back({kind, true, {{'/', '/'}}});
    }
  }
} catch (const Error& error) {
  throw with_context(fmt::format("the pattern {}", quote(text)), error);
}

void Pattern::add_double_star(std::string_view& rest) {
  rest.remove_prefix(2);
  const bool has_slash = skip_sign(rest, '/');
  // Docker takes "**.go" for a suffix, but in "**.g?" the stars stand for whole directories.
  const bool is_suffix =
      tokens_.empty() && !has_slash && rest.find_first_of("*?[]\\") == std::string_view::npos;
  if (rest.empty() || is_suffix) {
    tokens_.push_back({Token::Kind::many, true});
    return;
  }
  tokens_.push_back({Token::Kind::optional_parents});
  tokens_.push_back({Token::Kind::many, true});
  tokens_.push_back({Token::Kind::one, false, {{'/', '/'}}});
}

void Pattern::add_class(std::string_view& rest) {
  Token token{.is_negated = skip_sign(rest, '^')};
  while (!skip_sign(rest, ']')) {
    const char32_t first = take_class_member(rest);
    const bool is_range = !rest.starts_with("-]") && skip_sign(rest, '-');
    const char32_t last = is_range ? take_class_member(rest) : first;
    if (last < first) {
      fail(ErrorCode::invalid_argument, "a range ends before it begins");
    }
    token.ranges.emplace_back(first, last);
  }
  if (token.ranges.empty()) {
    fail(ErrorCode::invalid_argument, "a '[]' is empty");
  }
  tokens_.push_back(std::move(token));
}

void Pattern::add_literal(std::string_view& rest) {
  if (skip_sign(rest, '\\') && rest.empty()) {
    fail(ErrorCode::invalid_argument, "it ends in a backslash; directories are parted by '/'");
  }
  const std::string_view before = rest;
  const char32_t character = take_character(rest);
  tokens_.push_back({Token::Kind::one, false, {{character, character}}});
  if (character == '/') {
    ending_.clear();
  } else {
    ending_ += before.substr(0, before.size() - rest.size());
  }
}

// Every skip leads forward, so one pass finds them all.
void Pattern::add_skips(Places& places) const {
  for (std::size_t place = 0; place < tokens_.size(); ++place) {
    if (places[place] != 0 && tokens_[place].kind != Token::Kind::one) {
      places[place + 1] = 1;
    }
    if (places[place] != 0 && tokens_[place].kind == Token::Kind::optional_parents) {
      places[place + 3] = 1;
    }
  }
}

Pattern::Places Pattern::start() const {
  Places places(tokens_.size() + 1, 0);
  places.front() = 1;
  add_skips(places);
  return places;
}

Pattern::Places Pattern::advance(Places places, std::string_view text) const {
  while (!text.empty() && !places.empty()) {
    const char32_t character = take_character(text);
    bool leads_on = false;
    // Going backwards, each flag is read before the step writes to it.
    places.back() = 0;
    for (std::size_t place = tokens_.size(); place-- > 0;) {
      const Token& token = tokens_[place];
      if (std::exchange(places[place], 0) != 0 && token.admits(character)) {
        places[token.kind == Token::Kind::many ? place : place + 1] = 1;
        leads_on = true;
      }
    }
    if (!leads_on) {
      return {};
    }
    add_skips(places);
  }
  return places;
}

bool Pattern::is_match(const Places& places) {
  return !places.empty() && places.back() != 0;
}

bool Pattern::matches(const Places& places, std::string_view name) const {
  return name.ends_with(ending_) && is_match(advance(places, name));
}

Matcher::Matcher(std::span<const Rule> rules) {
  for (const Rule& rule : rules) {
    candidates_.push_back({&rule, rule.pattern.start()});
  }
}

bool Matcher::matches(std::string_view name) const {
  bool is_match = is_matched_;
  for (const auto& [rule, places] : candidates_) {
    if (rule->is_exception == is_match && rule->pattern.matches(places, name)) {
      is_match = !is_match;
    }
  }
  return is_match;
}

// As in BuildKit, a rule passes to a directory's contents only if it changed that one's answer.
Matcher Matcher::enter(std::string_view name) const {
  Matcher below;
  below.is_matched_ = is_matched_;
  for (const auto& [rule, places] : candidates_) {
    Pattern::Places reached = rule->pattern.advance(places, name);
    if (rule->is_exception == below.is_matched_ && Pattern::is_match(reached)) {
      // It now matches everything below, so the rules before it have no say there.
      below.is_matched_ = !below.is_matched_;
      below.candidates_.clear();
      continue;
    }
    reached = rule->pattern.advance(std::move(reached), "/");
    if (!reached.empty()) {
      below.candidates_.push_back({rule, std::move(reached)});
    }
  }
  return below;
}

bool Matcher::settles(std::string_view name, bool outcome) const {
  const auto may_overturn = [&](const Candidate& candidate) {
    return candidate.rule->is_exception == outcome;
  };
  return matches(name) == outcome && std::ranges::none_of(enter(name).candidates_, may_overturn);
}

std::vector<Matcher::Rule> parse_rules(std::span<const std::string> lines) {
  std::vector<Matcher::Rule> rules;
  for (const std::string& line : lines) {
    if (std::optional<Matcher::Rule> rule = parse_rule(line)) {
      rules.push_back(std::move(*rule));
    }
  }
  return rules;
}

std::vector<std::string> parse_ignore_file(std::string_view bytes) {
  std::string text = decode_saved_text(bytes);
  // Taken for one line, a file whose lines end in CR alone would exclude nothing.
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] == '\r' && text[index + 1] != '\n') {
      text[index] = '\n';
    }
  }
  std::vector<std::string> patterns;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    in_context(fmt::format("line {}", ++number), [&] {
      if (!line.starts_with('#') && parse_rule(line)) {
        patterns.emplace_back(trim(line));
      }
    });
  }
  return patterns;
}

}  // namespace hutch::images
