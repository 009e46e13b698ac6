#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "runtime/mcp/tool.hpp"

namespace hutch::mcp {

struct Service {
  std::string version;
  /// These are shown to the model.
  std::string instructions;
  std::function<std::vector<Tool>()> make_tools;
  /// If so, the first request that needs the tools makes them. If that fails, the next tries again.
  bool is_slow_to_start = false;
};

/// Speaks the Model Context Protocol, one JSON-RPC message a line, until the input has ended and
/// every request is answered. Tools run one at a time, in the order of their calls, on a thread of
/// their own.
void serve(const Service& service, BorrowedFd input, BorrowedFd output);

}  // namespace hutch::mcp
