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

Result<std::string> Sandbox::screenshot(const ScreenshotOptions& options) const {
  return guarded([&] { return desktop::screenshot(impl_->handle, options); });
}

Result<ScreenPoint> Sandbox::cursor_position() const {
  return guarded([&] { return desktop::cursor_position(impl_->handle); });
}

Result<void> Sandbox::move_mouse(int x, int y) const {
  return click(x, y, MouseButton::left, 0);
}

Result<void> Sandbox::click(int x, int y, MouseButton button, int count,
                            const std::string& hold) const {
  return guarded([&] { desktop::click(impl_->handle, {x, y}, button, count, hold); });
}

Result<void> Sandbox::drag(const std::vector<ScreenPoint>& path, MouseButton button,
                           const std::string& hold) const {
  return guarded([&] { desktop::drag(impl_->handle, path, button, hold); });
}

Result<void> Sandbox::scroll(int x, int y, int dx, int dy, const std::string& hold) const {
  return guarded([&] { desktop::scroll(impl_->handle, {x, y}, dx, dy, hold); });
}

Result<void> Sandbox::mouse_down(MouseButton button) const {
  return guarded([&] { desktop::button(impl_->handle, button, desktop::Stroke::down); });
}

Result<void> Sandbox::mouse_up(MouseButton button) const {
  return guarded([&] { desktop::button(impl_->handle, button, desktop::Stroke::up); });
}

Result<void> Sandbox::type(std::string_view text) const {
  return guarded([&] { desktop::type(impl_->handle, text); });
}

Result<void> Sandbox::key(const std::string& chord) const {
  return guarded([&] { desktop::key(impl_->handle, chord); });
}

Result<void> Sandbox::key_down(const std::string& chord) const {
  return guarded([&] { desktop::key(impl_->handle, chord, desktop::Stroke::down); });
}

Result<void> Sandbox::key_up(const std::string& chord) const {
  return guarded([&] { desktop::key(impl_->handle, chord, desktop::Stroke::up); });
}

Result<std::string> Sandbox::clipboard() const {
  return guarded([&] { return desktop::clipboard(impl_->handle); });
}

Result<void> Sandbox::set_clipboard(std::string_view text) const {
  return guarded([&] { desktop::set_clipboard(impl_->handle, text); });
}

}  // namespace hutch
