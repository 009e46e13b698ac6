#include "images/registry/challenge.hpp"

#include "base/text.hpp"

namespace hutch::images {
namespace {

std::string_view take_until(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

void skip(std::string_view& text, std::string_view characters) {
  take_until(text, text.find_first_not_of(characters));
}

std::string take_value(std::string_view& text) {
  if (!text.starts_with('"')) {
    return std::string(take_until(text, text.find_first_of(", \t")));
  }
  std::string value;
  std::size_t position = 1;
  for (; position < text.size() && text[position] != '"'; ++position) {
    if (text[position] == '\\' && position + 1 < text.size()) {
      ++position;
    }
    value += text[position];
  }
  take_until(text, position + 1);
  return value;
}

}  // namespace

std::string Challenge::parameter(const std::string& name) const {
  const auto found = parameters.find(name);
  return found != parameters.end() ? found->second : "";
}

std::vector<Challenge> parse_challenges(std::string_view header) {
  std::vector<Challenge> challenges;
  for (skip(header, ", \t"); !header.empty(); skip(header, ", \t")) {
    std::string word = to_lower(take_until(header, header.find_first_of("=, \t")));
    skip(header, " \t");
    if (!header.starts_with('=')) {
      challenges.push_back({std::move(word)});
      continue;
    }
    skip(header, "= \t");
    std::string value = take_value(header);
    if (!challenges.empty()) {
      challenges.back().parameters.emplace(std::move(word), std::move(value));
    }
  }
  return challenges;
}

}  // namespace hutch::images
