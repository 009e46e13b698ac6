#include "runtime/interpreter/driver.hpp"

namespace hutch::interpreter {
namespace {

namespace protocol = sandbox::protocol;

constexpr const char* driver_program =
#include "runtime/interpreter/driver.py.inc"
    ;
/// Without the empty entry of the path, no file in the working directory stands in for a module.
constexpr const char* load_driver =
    "import sys; sys.path = list(filter(None, sys.path)); exec(open(3).read())";

}  // namespace

protocol::JobKey key_of(const KernelOptions& kernel) {
  return {protocol::JobKind::kernel, kernel.name};
}

protocol::SpawnJob driver_of(const KernelOptions& kernel) {
  return {.key = key_of(kernel),
          .process = {.args = {"python3", "-c", load_driver, kernel.language},
                      .cwd = kernel.cwd,
                      .extra_input = driver_program},
          .splits_errors = true,
          .note = kernel.cwd};
}

KernelOptions options_of(const protocol::JobStatus& job) {
  return {.language = job.info.argv.back(), .name = job.key.name, .cwd = job.note};
}

}  // namespace hutch::interpreter
