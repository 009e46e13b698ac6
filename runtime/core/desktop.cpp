#include "runtime/desktop/desktop.hpp"

#include "runtime/core/guarded.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {

const std::string& Sandbox::vnc_password() const noexcept {
  return impl_->handle.record().vnc_password;
}

Result<std::string> Sandbox::view_url() const {
  return guarded([&] { return desktop::view(impl_->handle).url; });
}

Result<std::string> Sandbox::screenshot() const {
  return guarded([&] { return desktop::screenshot(impl_->handle); });
}

Result<void> Sandbox::click(int x, int y, MouseButton button, int count) const {
  return guarded([&] { desktop::click(impl_->handle, x, y, button, count); });
}

Result<void> Sandbox::type(std::string_view text) const {
  return guarded([&] { desktop::type(impl_->handle, text); });
}

Result<void> Sandbox::key(const std::string& chord) const {
  return guarded([&] { desktop::key(impl_->handle, chord); });
}

}  // namespace hutch
