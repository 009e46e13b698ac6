#pragma once

#include <string>

#include "hutch/pending.hpp"
#include "hutch/run.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch {

/// The streams that `collect_result` needs.
sandbox::protocol::StreamOptions streams_to_collect(const std::string& input, bool merge_output);

/// Sends a command its input, and gathers its output and its status.
Pending<RunResult> collect_result(sandbox::RemoteCommand command, std::string input,
                                  std::size_t output_limit);

}  // namespace hutch
