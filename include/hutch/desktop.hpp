#pragma once

#include <array>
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

/// The most pixels that a side of a screen may have, and the most clicks that one call may make.
inline constexpr int longest_screen_side = 9999;
inline constexpr int most_clicks = 100;

}  // namespace hutch
