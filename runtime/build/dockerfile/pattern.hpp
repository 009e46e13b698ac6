#pragma once

#include <string>
#include <string_view>

#include "runtime/build/dockerfile/budget.hpp"

// The modifiers of "${NAME...}" that take a pattern. In one, "?" is any character, "*" is any
// text, and a backslash makes the next character plain. As in Docker, brackets are plain.
namespace hutch::dockerfile {

enum class Match { shortest, longest };

std::string remove_prefix(std::string_view value, std::string_view pattern, Match match,
                          Budget& budget);
std::string remove_suffix(std::string_view value, std::string_view pattern, Match match,
                          Budget& budget);

/// Replaces the first match or all of them. Each is as long as it can be.
std::string replace_matches(std::string_view value, std::string_view pattern,
                            std::string_view replacement, bool all, Budget& budget);

}  // namespace hutch::dockerfile
