#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Splits an instruction's text, before any variable is expanded.
namespace hutch::dockerfile {

using Words = std::vector<std::string>;

inline constexpr std::string_view blanks = " \t\r";

/// Removes the first word from `text`, with the blanks after it, and returns it as it is written.
/// A blank does not end it after `escape`, in quotes, in "${...}" or in "$((...))".
std::string_view take_word(std::string_view& text, char escape);
Words split_words(std::string_view text, char escape);

/// Resolves quotes and escapes, and leaves variables alone.
std::string unquote(std::string_view word, char escape);

/// As in Docker, what is not a JSON array is taken for the shell's form.
std::optional<Words> try_parse_array(std::string_view text);

}  // namespace hutch::dockerfile
