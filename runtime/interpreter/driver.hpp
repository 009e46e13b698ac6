#pragma once

#include "hutch/kernel.hpp"
#include "runtime/sandbox/state/job_protocol.hpp"

// A kernel is a job of the supervisor, which runs driver.py. The options here have a name, and are
// all that it takes to start that kernel again.
namespace hutch::interpreter {

sandbox::protocol::JobKey key_of(const KernelOptions& kernel);
sandbox::protocol::SpawnJob driver_of(const KernelOptions& kernel);
/// Returns the options that a kernel's job was started with.
KernelOptions options_of(const sandbox::protocol::JobStatus& job);

}  // namespace hutch::interpreter
