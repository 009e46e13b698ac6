#include "runtime/build/dockerfile/pattern.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace hutch::dockerfile {
namespace {

// A character is the bytes of its UTF-8 form, packed into one number. No text holds these two.
constexpr char32_t any_character = 0xfffffffe;
constexpr char32_t any_text = 0xffffffff;

std::u32string to_characters(std::string_view text) {
  std::u32string characters;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte & 0xc0) == 0x80 && !characters.empty()) {
      characters.back() = characters.back() << 8 | byte;
    } else {
      characters += char32_t{byte};
    }
  }
  return characters;
}

std::string from_characters(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) {
    for (int shift = 24; shift >= 0; shift -= 8) {
      if (character >> shift != 0) {
        text += static_cast<char>(character >> shift);
      }
    }
  }
  return text;
}

std::u32string compile_pattern(std::string_view pattern) {
  const std::u32string written = to_characters(pattern);
  std::u32string compiled;
  for (std::size_t at = 0; at < written.size(); ++at) {
    if (written[at] == '\\' && at + 1 < written.size()) {
      compiled += written[++at];
    } else if (written[at] != '*') {
      compiled += written[at] == '?' ? any_character : written[at];
    } else if (!compiled.ends_with(any_text)) {
      compiled += any_text;
    }
  }
  return compiled;
}

/// Returns the size of a match at the start of `text`. It follows every way to match at once, so
/// it never goes back.
std::optional<std::size_t> match_start(std::u32string_view text, std::u32string_view pattern,
                                       Match match, Budget& budget) {
  // These are the places in the pattern that the text so far can reach, in rising order.
  std::vector<std::size_t> places;
  std::vector<std::size_t> earlier;
  const auto reach = [&](std::size_t place) {
    const bool may_skip = place < pattern.size() && pattern[place] == any_text;
    for (std::size_t next = place; next <= place + (may_skip ? 1 : 0); ++next) {
      if (places.empty() || places.back() < next) {
        places.push_back(next);
      }
    }
  };
  std::optional<std::size_t> found;
  reach(0);
  for (std::size_t size = 0; !places.empty(); ++size) {
    budget.spend(places.size() * sizeof(std::size_t));
    if (places.back() == pattern.size()) {
      found = size;
      places.pop_back();
    }
    if (size == text.size() || (found && match == Match::shortest)) {
      break;
    }
    earlier.swap(places);
    places.clear();
    for (const std::size_t place : earlier) {
      if (pattern[place] == any_text) {
        reach(place);
      } else if (pattern[place] == any_character || pattern[place] == text[size]) {
        reach(place + 1);
      }
    }
  }
  return found;
}

}  // namespace

std::string remove_prefix(std::string_view value, std::string_view pattern, Match match,
                          Budget& budget) {
  std::u32string text = to_characters(value);
  text.erase(0, match_start(text, compile_pattern(pattern), match, budget).value_or(0));
  return from_characters(text);
}

std::string remove_suffix(std::string_view value, std::string_view pattern, Match match,
                          Budget& budget) {
  std::u32string text = to_characters(value);
  std::u32string compiled = compile_pattern(pattern);
  std::ranges::reverse(text);
  std::ranges::reverse(compiled);
  text.erase(0, match_start(text, compiled, match, budget).value_or(0));
  std::ranges::reverse(text);
  return from_characters(text);
}

std::string replace_matches(std::string_view value, std::string_view pattern,
                            std::string_view replacement, bool all, Budget& budget) {
  const std::u32string text = to_characters(value);
  const std::u32string compiled = compile_pattern(pattern);
  if (compiled.empty()) {
    return std::string(value);
  }
  std::string result;
  std::u32string_view rest = text;
  // The first turn is taken even for an empty value, since "*" matches that.
  for (bool more = true; more;) {
    const std::optional<std::size_t> size = match_start(rest, compiled, Match::longest, budget);
    if (size) {
      budget.spend(replacement.size());
    }
    result += size ? std::string(replacement) : from_characters(rest.substr(0, 1));
    rest.remove_prefix(std::min(size.value_or(1), rest.size()));
    more = !rest.empty() && (all || !size);
  }
  return result + from_characters(rest);
}

}  // namespace hutch::dockerfile
