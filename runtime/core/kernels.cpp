#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/interpreter/cell.hpp"
#include "runtime/interpreter/driver.hpp"
#include "runtime/interpreter/messages.hpp"
#include "runtime/sandbox/client/remote_job.hpp"

namespace hutch {
namespace {

void start_kernel(const sandbox::Handle& handle, const KernelOptions& kernel) {
  try {
    const CellResult first = unwrap(interpreter::begin_cell(handle, kernel, "", {}).wait());
    if (first.status != CellResult::Status::ok) {
      fail(ErrorCode::failed, "cannot start the kernel {}: {}", quote(kernel.name), first.ending);
    }
  } catch (const Error& error) {
    // A caller who only stopped waiting leaves the kernel to others, who may have found it.
    if (error.error_number() != ECANCELED) {
      (void)guarded([&] { sandbox::remove_job(handle, interpreter::key_of(kernel)); });
    }
    throw;
  }
}

/// Returns the options with which the kernel was first started. Only a new one is waited for.
KernelOptions find_or_start_kernel(const sandbox::Handle& handle, KernelOptions wanted) {
  constexpr std::size_t longest_language = 64;
  if (wanted.language.empty() || wanted.language.size() > longest_language ||
      printable(wanted.language) != wanted.language) {
    fail(ErrorCode::invalid_argument, "a kernel's language must be a line of 1 to {} bytes",
         longest_language);
  }
  if (wanted.name.empty()) {
    wanted.name = wanted.language;
  }
  const auto job = sandbox::try_find_job(handle, interpreter::key_of(wanted));
  if (!job) {
    start_kernel(handle, wanted);
    return wanted;
  }
  KernelOptions found = interpreter::options_of(*job);
  if (found.language != wanted.language) {
    fail(ErrorCode::conflict, "the kernel {} is for {}; name that language, or another kernel",
         quote(found.name), quote(found.language));
  }
  return found;
}

}  // namespace

struct Kernel::Impl {
  sandbox::Handle handle;
  KernelOptions options;
};

Result<Kernel> Sandbox::kernel(const KernelOptions& options) const {
  return guarded([&] {
    const sandbox::Handle& handle = impl_->handle;
    return Kernel(std::make_shared<Kernel::Impl>(
        Kernel::Impl{handle, find_or_start_kernel(handle, options)}));
  });
}

Result<std::vector<Kernel>> Sandbox::kernels() const {
  return guarded([&] {
    std::vector<Kernel> kernels;
    for (const auto& job : sandbox::list_jobs(impl_->handle, sandbox::protocol::JobKind::kernel)) {
      kernels.push_back(Kernel(std::make_shared<Kernel::Impl>(
          Kernel::Impl{impl_->handle, interpreter::options_of(job)})));
    }
    return kernels;
  });
}

const std::string& Kernel::name() const noexcept {
  return impl_->options.name;
}

const std::string& Kernel::language() const noexcept {
  return impl_->options.language;
}

const std::string& Kernel::cwd() const noexcept {
  return impl_->options.cwd;
}

Result<CellResult> Kernel::run(const std::string& code, const CellOptions& options) const {
  return guarded([&] { return unwrap(unwrap(begin_run(code, options)).wait()); });
}

Result<Pending<CellResult>> Kernel::begin_run(const std::string& code,
                                              const CellOptions& options) const {
  return guarded(
      [&] { return interpreter::begin_cell(impl_->handle, impl_->options, code, options); });
}

Result<void> Kernel::interrupt() const {
  return guarded([&] {
    sandbox::signal_job(impl_->handle, interpreter::key_of(impl_->options),
                        {.number = interpreter::interrupt_signal});
  });
}

Result<void> Kernel::restart() const {
  return guarded([&] {
    // Another process may have removed the kernel already.
    if (const Result<void> removed = remove();
        !removed && removed.error().code() != ErrorCode::not_found) {
      throw Error(removed.error());
    }
    start_kernel(impl_->handle, impl_->options);
  });
}

Result<void> Kernel::remove() const {
  return guarded([&] { sandbox::remove_job(impl_->handle, interpreter::key_of(impl_->options)); });
}

}  // namespace hutch
