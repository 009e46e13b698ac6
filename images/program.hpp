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

/// Runs a program from PATH to its end. For the worker, whose children nobody else reaps.
ProgramResult run_program(const std::vector<std::string>& argv, std::string_view input = {});

}  // namespace hutch::images
