#include "images/registry/answers.hpp"

#include "base/text.hpp"
#include "images/format/document.hpp"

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

std::string parse_token(std::string_view body) {
  return read_document(body, "the token service's answer", [](const Json& json) {
    std::string token = member_or_empty(json, "token");
    if (token.empty()) {
      token = member_or_empty(json, "access_token");
    }
    if (token.empty() || printable(token) != token) {
      fail(ErrorCode::failed, "it holds no usable token");
    }
    return token;
  });
}

std::uint64_t parse_upload_range(std::string_view header) {
  const auto [first, last] = cut(cut(header, '=').after.value_or(header), '-');
  const std::int64_t end = parse_integer<std::int64_t>(last.value_or("")).value_or(0);
  return first == "0" && end > 0 ? static_cast<std::uint64_t>(end) + 1 : 0;
}

std::string parse_error_message(std::string_view body) {
  const Json json = try_parse_json(body);
  const Json& errors = member(json, "errors");
  const Json& text = errors.is_array() && !errors.empty() ? member(errors.front(), "message")
                                                          : member(json, "details");
  return text.is_string() ? printable(text.get<std::string>().substr(0, 300)) : "";
}

}  // namespace hutch::images
