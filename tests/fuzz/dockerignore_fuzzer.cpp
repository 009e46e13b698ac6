#include <optional>

#include "base/text.hpp"
#include "images/build/mode_change.hpp"
#include "images/build/patterns.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using images::Matcher;

/// The first line is a path, and also a mode. The rest is a .dockerignore.
void check_ignore_file(std::string_view input) {
  const Cut parts = cut(input, '\n');
  accepts([&] {
    require((images::ModeChange(parts.before).apply(0100644) & ~07777U) == 0100000,
            "a mode leaves the file's type alone");
  });
  std::vector<std::string> patterns;
  if (!accepts([&] { patterns = images::parse_ignore_file(parts.after.value_or("")); })) {
    return;
  }
  const std::vector<Matcher::Rule> rules = images::parse_rules(patterns);
  require(rules.size() == patterns.size(), "the worker takes each pattern that the client did");

  Matcher matcher(rules);
  std::optional<bool> settled;
  for (const std::string_view name : split(parts.before.substr(0, 255), '/')) {
    const bool is_match = matcher.matches(name);
    require(settled.value_or(is_match) == is_match, "a settled answer holds for all below");
    if (matcher.settles(name, is_match)) {
      settled = is_match;
    }
    matcher = matcher.enter(name);
    require(matcher.is_matched() == is_match, "a directory matches as a file of its name does");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_ignore_file)
