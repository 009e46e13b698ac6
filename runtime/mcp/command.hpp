#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/result.hpp"
#include "hutch/sandbox.hpp"

namespace hutch::mcp {

/// A command with a socket for each of its streams. It is killed when this object is destroyed.
struct Command {
  /// It starts in /, so that the agent's files cannot shadow a module that it imports.
  static Command start(const Sandbox& sandbox, const std::vector<std::string>& argv,
                       std::optional<std::chrono::milliseconds> timeout = {}) {
    const Process process = unwrap(sandbox.exec(argv, {.cwd = "/",
                                                       .in = Input::pipe,
                                                       .err = Output::pipe,
                                                       .timeout = timeout,
                                                       .kill_on_drop = true}));
    const StreamDescriptors streams = unwrap(process.release_streams());
    return {process, Fd(streams.in), Fd(streams.out), Fd(streams.err)};
  }

  Process process;
  Fd in;
  Fd out;
  Fd err;
};

}  // namespace hutch::mcp
