#pragma once

#include "hutch/kernel.hpp"
#include "runtime/sandbox/client/remote_job.hpp"

namespace hutch::interpreter {

/// Waits for a turn at the job that `driver` describes, starts that if need be, and runs the code.
Pending<CellResult> begin_cell(const sandbox::Handle& sandbox,
                               const sandbox::protocol::SpawnJob& driver, const std::string& code,
                               const CellOptions& options);

}  // namespace hutch::interpreter
