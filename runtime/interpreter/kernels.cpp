#include "runtime/interpreter/kernels.hpp"

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/interpreter/cell.hpp"
#include "runtime/interpreter/messages.hpp"

namespace hutch::interpreter {
namespace {

namespace protocol = sandbox::protocol;

constexpr const char* driver_program =
#include "runtime/interpreter/driver.py.inc"
    ;
/// Without the empty entry of the path, no file in the working directory stands in for a module.
constexpr const char* load_driver =
    "import sys; sys.path = list(filter(None, sys.path)); exec(open(3).read())";

constexpr std::size_t longest_code = 16 << 20;
constexpr std::size_t longest_language = 64;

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

/// Another process may have removed the kernel, and then there is nothing to do.
void unless_gone(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
      throw;
    }
  }
}

void start(const sandbox::Handle& sandbox, const KernelOptions& kernel) {
  try {
    Pending<CellResult> cell = begin_cell(sandbox, driver_of(kernel), "", {});
    std::optional<CellResult> first;
    while (!(first = unwrap(cell.poll()))) {
      wait_interruptibly(BorrowedFd(cell.descriptor()));
    }
    if (first->status != CellResult::Status::ok) {
      fail(ErrorCode::failed, "cannot start the kernel {}: {}", quote(kernel.name), first->ending);
    }
  } catch (const Error& error) {
    // A caller who only stopped waiting leaves the kernel to others, who may have found it.
    if (error.error_number() != ECANCELED) {
      (void)guarded([&] { remove(sandbox, kernel); });
    }
    throw;
  }
}

}  // namespace

KernelOptions find_or_start(const sandbox::Handle& sandbox, KernelOptions wanted) {
  if (wanted.language.empty() || wanted.language.size() > longest_language ||
      printable(wanted.language) != wanted.language) {
    fail(ErrorCode::invalid_argument, "a kernel's language must be a line of 1 to {} bytes",
         longest_language);
  }
  if (wanted.name.empty()) {
    wanted.name = wanted.language;
  }
  const auto job = sandbox::try_find_job(sandbox, key_of(wanted));
  if (!job) {
    start(sandbox, wanted);
    return wanted;
  }
  KernelOptions found = options_of(*job);
  if (found.language != wanted.language) {
    fail(ErrorCode::conflict, "the kernel {} is for {}; name that language, or another kernel",
         quote(found.name), quote(found.language));
  }
  return found;
}

std::vector<KernelOptions> list_kernels(const sandbox::Handle& sandbox) {
  std::vector<KernelOptions> kernels;
  for (const protocol::JobStatus& job : sandbox::list_jobs(sandbox, protocol::JobKind::kernel)) {
    kernels.push_back(options_of(job));
  }
  return kernels;
}

Pending<CellResult> begin_run(const sandbox::Handle& sandbox, const KernelOptions& kernel,
                              const std::string& code, const CellOptions& options) {
  if (code.size() > longest_code) {
    fail(ErrorCode::invalid_argument, "the code is longer than {}; copy its data in as a file",
         format_size(longest_code));
  }
  in_context("the code", [&] { check_text(code); });
  if (options.timeout && options.timeout->count() <= 0) {
    fail(ErrorCode::invalid_argument, "a timeout must be more than 0");
  }
  return begin_cell(sandbox, driver_of(kernel), code, options);
}

void interrupt(const sandbox::Handle& sandbox, const KernelOptions& kernel) {
  sandbox::signal_job(sandbox, key_of(kernel), {.number = interrupt_signal});
}

void restart(const sandbox::Handle& sandbox, const KernelOptions& kernel) {
  unless_gone([&] { remove(sandbox, kernel); });
  start(sandbox, kernel);
}

void remove(const sandbox::Handle& sandbox, const KernelOptions& kernel) {
  sandbox::remove_job(sandbox, key_of(kernel));
}

}  // namespace hutch::interpreter
