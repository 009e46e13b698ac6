#pragma once

#include <vector>

#include "hutch/kernel.hpp"
#include "runtime/sandbox/client/handle.hpp"

// A kernel is a job of the supervisor, which runs driver.py. The options that these calls take and
// return have a name, and are all that it takes to start that kernel again.
namespace hutch::interpreter {

/// Returns the options with which the kernel was first started. Only a new one is waited for.
KernelOptions find_or_start(const sandbox::Handle& sandbox, KernelOptions wanted);
std::vector<KernelOptions> list_kernels(const sandbox::Handle& sandbox);

Pending<CellResult> begin_run(const sandbox::Handle& sandbox, const KernelOptions& kernel,
                              const std::string& code, const CellOptions& options);
void interrupt(const sandbox::Handle& sandbox, const KernelOptions& kernel);
void restart(const sandbox::Handle& sandbox, const KernelOptions& kernel);
void remove(const sandbox::Handle& sandbox, const KernelOptions& kernel);

}  // namespace hutch::interpreter
