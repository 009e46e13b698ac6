#include "runtime/interpreter/kernels.hpp"

#include "base/result.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {

struct Kernel::Impl {
  sandbox::Handle handle;
  KernelOptions options;
};

Result<Kernel> Sandbox::kernel(const KernelOptions& options) const {
  return guarded([&] {
    const sandbox::Handle& handle = impl_->handle;
    return Kernel(std::make_shared<Kernel::Impl>(
        Kernel::Impl{handle, interpreter::find_or_start(handle, options)}));
  });
}

Result<std::vector<Kernel>> Sandbox::kernels() const {
  return guarded([&] {
    std::vector<Kernel> kernels;
    for (const KernelOptions& one : interpreter::list_kernels(impl_->handle)) {
      kernels.push_back(Kernel(std::make_shared<Kernel::Impl>(Kernel::Impl{impl_->handle, one})));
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
      [&] { return interpreter::begin_run(impl_->handle, impl_->options, code, options); });
}

Result<void> Kernel::interrupt() const {
  return guarded([&] { interpreter::interrupt(impl_->handle, impl_->options); });
}

Result<void> Kernel::restart() const {
  return guarded([&] { interpreter::restart(impl_->handle, impl_->options); });
}

Result<void> Kernel::remove() const {
  return guarded([&] { interpreter::remove(impl_->handle, impl_->options); });
}

}  // namespace hutch
