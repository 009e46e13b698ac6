#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

struct ProgramResult {
  bool succeeded;
  std::string output;
  std::string errors;

  /// Returns the last lines of its errors, or else of its output, safe to print.
  [[nodiscard]] std::string error_text() const;
};

/// Runs a program from PATH and waits. `succeeded` is reliable only if no one else reaps our
/// children.
ProgramResult run_program(const std::vector<std::string>& argv, std::string_view input = {});
/// Returns the program's output, or an empty string if it is not in PATH.
std::string output_if_installed(const std::vector<std::string>& argv);

/// Returns the programs of that name in PATH's absolute directories, in order.
std::vector<std::string> find_in_path(std::string_view name);

}  // namespace hutch::images
