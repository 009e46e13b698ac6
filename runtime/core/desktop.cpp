#include "runtime/desktop/desktop.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {

Result<MouseButton> parse_mouse_button(std::string_view name) {
  return guarded([&] {
    const auto* found = std::ranges::find(mouse_button_names, name);
    if (found == mouse_button_names.end()) {
      fail(ErrorCode::invalid_argument,
           "there is no button {}; choose left, middle, right, wheel_up or wheel_down",
           quote(name));
    }
    return static_cast<MouseButton>(found - mouse_button_names.begin() + 1);
  });
}

const std::string& Sandbox::vnc_password() const noexcept {
  return impl_->handle.record().vnc_password;
}

Result<std::string> Sandbox::view_url() const {
  return guarded([&] { return desktop::view(impl_->handle).url; });
}

Result<std::string> Sandbox::launch_url() const {
  return guarded([&] { return desktop::view(impl_->handle).launch_url; });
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
