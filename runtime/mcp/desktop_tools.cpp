#include <optional>

#include "base/error.hpp"
#include "base/excerpt.hpp"
#include "base/result.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

/// The default of a coordinate that may be left out.
constexpr int no_pixel = -1;

int int_argument(const Arguments& given, const char* name) {
  return static_cast<int>(given.number(name));
}

std::optional<ScreenPoint> point_argument(const Arguments& given, const char* x, const char* y) {
  const ScreenPoint point{int_argument(given, x), int_argument(given, y)};
  if ((point.x == no_pixel) != (point.y == no_pixel)) {
    fail(ErrorCode::invalid_argument, "give both {} and {}", x, y);
  }
  return point.x == no_pixel ? std::nullopt : std::optional(point);
}

Parameter held_keys() {
  return {"hold", "Keys that are down meanwhile, such as shift or ctrl+alt", Text{""}};
}

ToolResult take_screenshot(const Sandbox& sandbox, const Arguments& given) {
  ScreenshotOptions options{.scale = int_argument(given, "percent") / 100.0};
  const ScreenRegion region{int_argument(given, "x"), int_argument(given, "y"),
                            int_argument(given, "width"), int_argument(given, "height")};
  if (region.x + region.y + region.width + region.height > 0) {
    options.region = region;
  }
  return {.images = {Image::of("image/png", unwrap(sandbox.screenshot(options)))}};
}

Tool screenshot_tool(const Sandbox& sandbox) {
  const Number pixels{0, longest_screen_side, 0};
  return {.name = "screenshot",
          .description =
              "See the screen of the desktop, on which a web browser is open. To zoom in, give a "
              "region and a percent. The other tools always take pixels of the whole screen at 100 "
              "percent.",
          .parameters = {{"x", "The region's left edge", pixels},
                         {"y", "The region's top edge", pixels},
                         {"width", "Of the region", pixels},
                         {"height", "Of the region", pixels},
                         {"percent", "Resizes the picture",
                          Number{1, 100 * largest_screenshot_scale, 100}}},
          .call = [&sandbox](const Arguments& given) { return take_screenshot(sandbox, given); },
          .read_only = true};
}

Tool click_tool(const Sandbox& sandbox) {
  const Number pixel{0, longest_screen_side - 1};
  return {"click",
          "Click at a pixel of the screenshot.",
          {{"x", "From the left", pixel},
           {"y", "From the top", pixel},
           {"button", "The wheel scrolls by a notch for each click",
            Text{"left", {mouse_button_names.begin(), mouse_button_names.end()}}},
           {"count", "2 is a double click, and 3 a triple click", Number{0, most_clicks, 1}},
           held_keys()},
          [&sandbox](const Arguments& given) {
            unwrap(sandbox.click(int_argument(given, "x"), int_argument(given, "y"),
                                 unwrap(parse_mouse_button(given.text("button"))),
                                 int_argument(given, "count"), given.text("hold")));
            return ToolResult{"done"};
          }};
}

ToolResult use_mouse(const Sandbox& sandbox, const Arguments& given) {
  const std::string& action = given.text("action");
  const std::string& hold = given.text("hold");
  const MouseButton button = unwrap(parse_mouse_button(given.text("button")));
  const auto target = point_argument(given, "to_x", "to_y");
  if (target.has_value() != (action == "drag")) {
    fail(ErrorCode::invalid_argument, "a drag needs to_x and to_y, and no other action takes them");
  }
  if (!hold.empty() && action != "drag" && action != "scroll") {
    fail(ErrorCode::invalid_argument, "only a drag or a scroll takes hold; use the key tool");
  }
  const auto chosen = action == "position" ? std::nullopt : point_argument(given, "x", "y");
  const ScreenPoint point = chosen ? *chosen : unwrap(sandbox.cursor_position());
  if (action == "position") {
    return {fmt::format("x={}, y={}", point.x, point.y)};
  }
  if (target) {
    unwrap(sandbox.drag({point, *target}, button, hold));
  } else if (action == "scroll") {
    unwrap(sandbox.scroll(point.x, point.y, int_argument(given, "dx"), int_argument(given, "dy"),
                          hold));
  } else if (chosen) {
    unwrap(sandbox.move_mouse(point.x, point.y));
  }
  if (action == "down" || action == "up") {
    unwrap(action == "down" ? sandbox.mouse_down(button) : sandbox.mouse_up(button));
  }
  return {"done"};
}

Tool mouse_tool(const Sandbox& sandbox) {
  const Number pixel{no_pixel, longest_screen_side - 1, no_pixel};
  const Number notches{-most_clicks, most_clicks, 0};
  return {"mouse",
          "Move, drag, scroll, press or release a button, or ask where the pointer is. Without x "
          "and y, it acts where the pointer is.",
          {{"action", "What to do", Text{{}, {"move", "drag", "scroll", "down", "up", "position"}}},
           {"x", "From the left", pixel},
           {"y", "From the top", pixel},
           {"to_x", "Where a drag ends", pixel},
           {"to_y", "Where a drag ends", pixel},
           {"dx", "Notches to scroll to the right, or if negative to the left", notches},
           {"dy", "Notches to scroll down, or if negative up", notches},
           {"button", "For drag, down and up", Text{"left", {"left", "middle", "right"}}},
           held_keys()},
          [&sandbox](const Arguments& given) { return use_mouse(sandbox, given); }};
}

Tool type_tool(const Sandbox& sandbox) {
  return {"type",
          "Type text on the desktop, wherever the focus is.",
          {{"text", "In any script; a newline presses Return"}},
          [&sandbox](const Arguments& given) {
            unwrap(sandbox.type(given.text("text")));
            return ToolResult{"done"};
          }};
}

Tool key_tool(const Sandbox& sandbox) {
  return {
      "key",
      "Press a key on the desktop. ctrl+l goes to the browser's address bar.",
      {{"key", "A name such as Return, Tab, Page_Down or F5, or several, as in ctrl+shift+t"},
       {"action", "After down, it stays down until up", Text{"press", {"press", "down", "up"}}}},
      [&sandbox](const Arguments& given) {
        const std::string& chord = given.text("key");
        if (const std::string& action = given.text("action"); action == "press") {
          unwrap(sandbox.key(chord));
        } else {
          unwrap(action == "down" ? sandbox.key_down(chord) : sandbox.key_up(chord));
        }
        return ToolResult{"done"};
      }};
}

Tool clipboard_tool(const Sandbox& sandbox) {
  return {"clipboard",
          "Read the text on the desktop's clipboard, or put text there for ctrl+v to paste.",
          {{"action", "What to do", Text{{}, {"get", "set"}}}, {"text", "For set", Text{""}}},
          [&sandbox](const Arguments& given) {
            if (given.text("action") == "set") {
              unwrap(sandbox.set_clipboard(given.text("text")));
              return ToolResult{"done"};
            }
            Excerpt excerpt(max_text_size);
            excerpt.append(unwrap(sandbox.clipboard()));
            return ToolResult{excerpt.text()};
          }};
}

}  // namespace

std::vector<Tool> desktop_tools(const Sandbox& sandbox) {
  return {screenshot_tool(sandbox), click_tool(sandbox), mouse_tool(sandbox),
          type_tool(sandbox),       key_tool(sandbox),   clipboard_tool(sandbox)};
}

}  // namespace hutch::mcp
