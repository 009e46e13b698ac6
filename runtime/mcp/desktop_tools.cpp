#include "runtime/mcp/desktop_tools.hpp"

#include "base/result.hpp"

namespace hutch::mcp {
namespace {

Tool screenshot_tool(const Sandbox& sandbox) {
  return {.name = "screenshot",
          .description = "See the whole screen of the desktop, on which a web browser is open.",
          .call =
              [&sandbox](const Arguments& /*given*/) {
                return ToolResult{.images = {Image::of("image/png", unwrap(sandbox.screenshot()))}};
              },
          .read_only = true};
}

Tool click_tool(const Sandbox& sandbox) {
  const Number pixel{0, longest_screen_side - 1};
  return {
      "click",
      "Click or scroll at a pixel of the screenshot.",
      {{"x", "From the left", pixel},
       {"y", "From the top", pixel},
       {"button", "The wheel scrolls by a notch for each click",
        Text{"left", {mouse_button_names.begin(), mouse_button_names.end()}}},
       {"count", "2 is a double click, and 0 only moves the pointer", Number{0, most_clicks, 1}}},
      [&sandbox](const Arguments& given) {
        const auto number = [&](const char* name) { return static_cast<int>(given.number(name)); };
        unwrap(sandbox.click(number("x"), number("y"),
                             unwrap(parse_mouse_button(given.text("button"))), number("count")));
        return ToolResult{"done"};
      }};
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
  return {"key",
          "Press a key on the desktop. ctrl+l goes to the browser's address bar.",
          {{"key", "A name such as Return, Tab, Page_Down or F5, or several, as in ctrl+shift+t"}},
          [&sandbox](const Arguments& given) {
            unwrap(sandbox.key(given.text("key")));
            return ToolResult{"done"};
          }};
}

}  // namespace

std::vector<Tool> desktop_tools(const Sandbox& sandbox) {
  return {screenshot_tool(sandbox), click_tool(sandbox), type_tool(sandbox), key_tool(sandbox)};
}

}  // namespace hutch::mcp
