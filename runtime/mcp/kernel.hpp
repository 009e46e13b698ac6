#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "runtime/mcp/command.hpp"
#include "runtime/mcp/tool.hpp"

namespace hutch::mcp {

/// An IPython kernel in the sandbox. It starts on first use, and ends with this object. kernel.py
/// runs beside it and speaks Jupyter's protocol. What it sends us is not trusted.
class Kernel {
 public:
  explicit Kernel(const Sandbox& sandbox) : sandbox_(sandbox) {}

  /// A new kernel starts in `directory`. Code that runs too long, or is cancelled, is interrupted,
  /// and only if that does not help is the kernel killed.
  ToolResult run(const std::string& code, std::chrono::seconds timeout,
                 const std::string& directory);

 private:
  struct Cell;

  void start(const std::string& directory);
  /// Sends the cell and collects its output. Returns false if the time ran out.
  bool run_cell(Cell& cell, std::chrono::seconds timeout);
  void interrupt(Cell& cell);

  const Sandbox& sandbox_;
  std::optional<Command> driver_;
};

}  // namespace hutch::mcp
