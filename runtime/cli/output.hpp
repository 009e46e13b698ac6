#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/error.hpp"

namespace hutch::cli {

/// Data, to stdout. A failed write is an error.
void print(std::string_view text);
void print_line(std::string_view text);
/// "hutch: <text>", to stderr.
void note(std::string_view text);

using Row = std::vector<std::string>;
/// Aligns the columns, and escapes control characters in the cells. `narrowest` includes the gap.
void print_table(std::vector<Row> rows, std::size_t narrowest = 0);

/// Tells the user, and returns the exit status for it.
int report(const Error& error);

/// Goes on after a failure, as `rm a b c` should. Returns the exit status.
int for_each_operand(std::span<const std::string> operands,
                     const std::function<void(const std::string&)>& action);

}  // namespace hutch::cli
