#include "runtime/cli/output.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

std::size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void print(std::string_view text) {
  in_context("stdout", [&] { write_all(standard_output, text); });
}

void print_line(std::string_view text) {
  print(fmt::format("{}\n", text));
}

void note(std::string_view text) {
  const std::string line = fmt::format("hutch: {}\n", text);
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

void print_table(std::vector<Row> rows, std::size_t narrowest) {
  constexpr std::size_t gap = 3;
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), narrowest);
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], count_characters(row[column]) + gap);
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string& cell = row[column];
      text += cell;
      text.append(column + 1 < row.size() ? widths[column] - count_characters(cell) : 0, ' ');
    }
    text += '\n';
  }
  print(text);
}

int report(const Error& error) {
  note(error.message());
  return exit_status_for(error.code());
}

int for_each_operand(std::span<const std::string> operands,
                     const std::function<void(const std::string&)>& action) {
  int status = 0;
  for (const std::string& operand : operands) {
    try {
      action(operand);
    } catch (const std::exception&) {
      status = report(current_error());
    }
  }
  return status;
}

}  // namespace hutch::cli
