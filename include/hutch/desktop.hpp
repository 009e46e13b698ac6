#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// The numbers are X11's. A click of the wheel scrolls by one notch.
enum class MouseButton { left = 1, middle = 2, right = 3, wheel_up = 4, wheel_down = 5 };

/// In the order of their numbers.
inline constexpr std::array mouse_button_names = {"left", "middle", "right", "wheel_up",
                                                  "wheel_down"};
HUTCH_EXPORT Result<MouseButton> parse_mouse_button(std::string_view name);

/// A pixel of the screen, counted from the top left.
struct ScreenPoint {
  int x = 0;
  int y = 0;

  bool operator==(const ScreenPoint&) const = default;
};

struct ScreenRegion {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

struct ScreenshotOptions {
  /// It must lie within the screen. The default is all of that.
  std::optional<ScreenRegion> region{};
  /// Both sides are multiplied by this, and rounded.
  double scale = 1;
};

/// The most pixels that a side of a screen or of a screenshot may have.
inline constexpr int longest_screen_side = 9999;
/// The most clicks that one call may make, and the most notches that it may scroll each way.
inline constexpr int most_clicks = 100;
inline constexpr std::size_t most_drag_points = 1000;
inline constexpr int largest_screenshot_scale = 8;
/// In bytes.
inline constexpr std::size_t largest_clipboard = 4 << 20;

}  // namespace hutch
