#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hutch::cli {

/// Returns " (did you mean 'X'?)" for the one of `known` that `word` is a typo of, or else nothing.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

}  // namespace hutch::cli
