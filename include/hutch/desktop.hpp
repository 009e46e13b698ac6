#pragma once

namespace hutch {

/// The numbers are X11's. A click of the wheel scrolls by one notch.
enum class MouseButton { left = 1, middle = 2, right = 3, wheel_up = 4, wheel_down = 5 };

}  // namespace hutch
