#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "runtime/mcp/tool.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::mcp {

/// An IPython kernel in the sandbox, which starts when it is first needed and ends with this.
/// kernel.py speaks Jupyter's protocol in there, and what it sends us is not trusted.
class Kernel {
 public:
  explicit Kernel(const sandbox::Handle& sandbox) : sandbox_(sandbox) {}

  /// A new kernel starts in `directory`. Code that runs too long, or is cancelled, is interrupted,
  /// and only if that does not help is the kernel killed.
  Answer run(const std::string& code, std::chrono::seconds timeout, const std::string& directory);

 private:
  struct Cell;

  void start(const std::string& directory);
  /// False if the time ran out.
  bool follow(Cell& cell, std::chrono::seconds timeout);
  void interrupt(Cell& cell);

  const sandbox::Handle& sandbox_;
  std::optional<sandbox::RemoteCommand> driver_;
};

}  // namespace hutch::mcp
