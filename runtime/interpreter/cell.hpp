#pragma once

#include "hutch/kernel.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::interpreter {

/// Waits for a turn at the kernel's job, starts that if need be, and runs the code.
Pending<CellResult> begin_cell(const sandbox::Handle& sandbox, const KernelOptions& kernel,
                               const std::string& code, const CellOptions& options);

}  // namespace hutch::interpreter
