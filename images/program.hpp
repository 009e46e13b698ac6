#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

struct ProgramResult {
  bool succeeded;
  std::string output;
  std::string errors;

  /// The end of what it said, safe to print.
  [[nodiscard]] std::string complaint() const;
};

/// Runs a program from PATH to its end. `succeeded` is for the worker, whose children nobody else
/// reaps.
ProgramResult run_program(const std::vector<std::string>& argv, std::string_view input = {});
/// What it prints. Empty if PATH lacks it.
std::string output_if_installed(const std::vector<std::string>& argv);

/// The programs of that name in PATH's absolute directories, in order.
std::vector<std::string> find_in_path(std::string_view name);

}  // namespace hutch::images
