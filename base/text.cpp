#include "base/text.hpp"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"

namespace hutch {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

struct Character {
  char32_t value;
  std::size_t size;
};

std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) {
    return Character{lead, 1};
  }
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) {
    return std::nullopt;
  }
  char32_t value = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) {
      return std::nullopt;
    }
    value = (value << 6) | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> smallest_of_size = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < smallest_of_size[size] || value > 0x10ffff || surrogate) {
    return std::nullopt;
  }
  return Character{value, size};
}

bool is_control(char32_t value) {
  return value < 0x20 || (value >= 0x7f && value <= 0x9f);
}

std::string shift_letters(std::string_view text, char from, char to) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= from && letter < from + 26) {
      letter = static_cast<char>(letter - from + to);
    }
  }
  return result;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::optional<std::string_view> rest = text; rest;) {
    const Cut parts = cut(*rest, separator);
    fields.push_back(parts.before);
    rest = parts.after;
  }
  return fields;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    text.append(&part == parts.data() ? "" : separator).append(part);
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string to_lower(std::string_view text) {
  return shift_letters(text, 'A', 'a');
}

std::string to_upper(std::string_view text) {
  return shift_letters(text, 'a', 'A');
}

Cut cut(std::string_view text, char separator) {
  const std::size_t position = text.find(separator);
  if (position == std::string_view::npos) {
    return {text, std::nullopt};
  }
  return {text.substr(0, position), text.substr(position + 1)};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto character = first_character(text);
    if (!character) {
      return false;
    }
    text.remove_prefix(character->size);
  }
  return true;
}

void check_text(std::string_view text) {
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "text must be UTF-8, without NUL characters");
  }
}

std::string printable(std::string_view text) {
  // A start quotes hundreds of paths for errors that do not happen, and nearly all are plain ASCII.
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  std::string result(text.begin(), std::ranges::find_if_not(text, is_plain));
  text.remove_prefix(result.size());
  while (!text.empty()) {
    const auto character = first_character(text);
    const bool safe = character && !is_control(character->value);
    if (safe) {
      result += text.substr(0, character->size);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += "\\x" + to_hex({&byte, 1});
    }
    text.remove_prefix(safe ? character->size : 1);
  }
  return result;
}

bool is_lower_hex(std::string_view text) {
  return !text.empty() && text.find_first_not_of(hex_digits) == std::string_view::npos;
}

std::string to_hex(std::span<const unsigned char> bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    text += hex_digits[byte >> 4];
    text += hex_digits[byte & 0xf];
  }
  return text;
}

std::string random_hex(std::size_t digits) {
  std::vector<unsigned char> bytes(digits / 2);
  check(::getentropy(bytes.data(), bytes.size()), "get random bytes");
  return to_hex(bytes);
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace hutch
