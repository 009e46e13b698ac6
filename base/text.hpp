#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hutch {

/// Keeps empty fields: "a::b" has three, and "" has one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::string_view trim(std::string_view text);
/// These change ASCII only, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

struct Cut {
  std::string_view before;
  std::optional<std::string_view> after;  ///< Nothing if there is no separator.
};
/// Splits at the first `separator`.
Cut cut(std::string_view text, char separator);

/// Nothing unless all of `text` is one number that fits T.
template <std::integral T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

bool is_utf8(std::string_view text);
/// Throws unless `text` is UTF-8 without NUL. The error does not show it, since it may be a secret.
void check_text(std::string_view text);
/// Escapes control characters and bytes that are not UTF-8, as \xNN.
std::string printable(std::string_view text);

bool is_lower_hex(std::string_view text);
std::string to_hex(std::span<const unsigned char> bytes);
/// From the kernel's generator. `digits` is even.
std::string random_hex(std::size_t digits);

/// A null-terminated array for exec. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

}  // namespace hutch
