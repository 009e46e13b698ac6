#include "runtime/view/filters.hpp"

// A client of the Docker socket chooses the expression, and a match recurses once for each state.
#define _GLIBCXX_REGEX_STATE_LIMIT 2000  // NOLINT(bugprone-reserved-identifier)

#include <algorithm>
#include <regex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace hutch::view {
namespace {

Filters::Test compile_pattern(std::string_view pattern) {
  // Docker's expressions are Go's, which differ from ECMAScript's mainly in this way to ignore
  // case.
  constexpr std::string_view any_case = "(?i)";
  const bool ignores_case = pattern.starts_with(any_case);
  constexpr std::size_t longest_pattern = 512;
  if (pattern.size() > longest_pattern) {
    fail(ErrorCode::invalid_argument, "a filter's expression can have at most {} bytes",
         longest_pattern);
  }
  try {
    // As in Go, matching never backtracks, and so cannot take exponential time.
    const std::regex compiled(std::string(pattern.substr(ignores_case ? any_case.size() : 0)),
                              std::regex_constants::__polynomial |
                                  (ignores_case ? std::regex::icase : std::regex::ECMAScript));
    return [compiled](const std::string& text) { return std::regex_search(text, compiled); };
  } catch (const std::regex_error& error) {
    fail(ErrorCode::invalid_argument, "{} is not a regular expression: {}", quote(pattern),
         error.what());
  }
}

}  // namespace

void Filters::add(const std::string& text) {
  const Cut parts = cut(text, '=');
  const std::string key = to_lower(trim(parts.before));
  if (!parts.after || std::ranges::count(keys_, key) == 0) {
    fail(ErrorCode::invalid_argument, "unknown filter {}; write KEY=VALUE, where KEY is one of {}",
         quote(text), join(keys_, ", "));
  }
  const std::string& value = given_[key].emplace_back(trim(*parts.after));
  if (key == "name" || key == "id") {
    patterns_.emplace(value, compile_pattern(value));
  }
}

const std::vector<std::string>& Filters::values(const std::string& key) const {
  static const std::vector<std::string> none;
  return has(key) ? given_.at(key) : none;
}

void Filters::require_one_of(const std::string& key,
                             const std::vector<std::string>& choices) const {
  for (const std::string& value : values(key)) {
    if (std::ranges::count(choices, value) == 0) {
      fail(ErrorCode::invalid_argument, "unknown filter {}; use {}={}",
           quote(fmt::format("{}={}", key, value)), key, join(choices, "|"));
    }
  }
}

std::optional<bool> Filters::boolean(const std::string& key) const {
  require_one_of(key, {"true", "false", "1", "0"});
  const bool yes = equals(key, "true") || equals(key, "1");
  if (has(key) && yes && (equals(key, "false") || equals(key, "0"))) {
    fail(ErrorCode::invalid_argument, "the filter {} cannot be both true and false", key);
  }
  return has(key) ? std::optional(yes) : std::nullopt;
}

bool Filters::any(const std::string& key, const Test& test) const {
  return !has(key) || std::ranges::any_of(values(key), test);
}

bool Filters::equals(const std::string& key, std::string_view actual) const {
  return any(key, [&](const std::string& value) { return value == actual; });
}

bool Filters::matches(const std::string& key, const std::string& actual) const {
  return any(key, [&](const std::string& pattern) { return patterns_.at(pattern)(actual); });
}

bool Filters::has_labels(const Labels& labels) const {
  return PruneFilter{.labels = values("label")}.admits(labels, {});
}

PruneFilter Filters::for_prune() const {
  PruneFilter filter{.labels = values("label"), .spared_labels = values("label!")};
  if (values("until").size() > 1) {
    fail(ErrorCode::invalid_argument, "the filter until can be given only once");
  }
  if (has("until")) {
    filter.until = parse_timestamp(values("until").front());
  }
  return filter;
}

}  // namespace hutch::view
