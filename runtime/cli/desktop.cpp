#include <unistd.h>

#include <array>

#include "base/io.hpp"
#include "base/output_file.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int parse_number(std::string_view what, const std::string& text) {
  const auto number = parse_integer<int>(text);
  if (!number) {
    fail(ErrorCode::invalid_argument, "{} must be a whole number, not {}", what, quote(text));
  }
  return *number;
}

void open_in_browser(const std::string& url) {
  const std::string chosen = variable("BROWSER");
  if (chosen.empty() && variable("DISPLAY").empty() && variable("WAYLAND_DISPLAY").empty()) {
    return;
  }
  try {
    // It may be the browser itself, which runs until its user is done.
    spawn({.argv = {chosen.empty() ? "xdg-open" : chosen, url}, .new_session = true}).release();
  } catch (const Error& error) {
    note(with_advice(error, "open the address yourself, or set $BROWSER").message());
  }
}

int view(CommandLine& line) {
  bool open = true;
  line.flag("--open", open, "Open it with $BROWSER or xdg-open (default: true)");
  const Words operands = line.parse("ID", 1, 1);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  print_line(unwrap(sandbox.view_url()));
  if (open) {
    open_in_browser(unwrap(sandbox.launch_url()));
  }
  return 0;
}

int screenshot(CommandLine& line) {
  line.footer("A FILE of - is stdout.");
  const Words operands = line.parse("ID FILE", 2, 2);
  const std::string& path = operands[1];
  if (path == "-" && ::isatty(STDOUT_FILENO) == 1) {
    fail(ErrorCode::invalid_argument, "a terminal cannot show a PNG; name a file, or redirect");
  }
  const std::string picture = unwrap(find_sandbox(line, operands[0]).screenshot());
  if (path == "-") {
    print(picture);
  } else {
    in_context("saving to " + quote(path), [&] {
      write_output_file(path, [&](BorrowedFd file) { write_all(file, picture); });
    });
  }
  return 0;
}

int click(CommandLine& line) {
  std::string button = "left";
  std::string count = "1";
  line.option("--button", "NAME", button, "left (default), middle, right, wheel_up or wheel_down");
  line.option("--count", "N", count, "2 for a double click, 0 only to move the pointer");
  const Words operands = line.parse("ID X Y", 3, 3);
  unwrap(find_sandbox(line, operands[0])
             .click(parse_number("X", operands[1]), parse_number("Y", operands[2]),
                    unwrap(parse_mouse_button(button)), parse_number("--count", count)));
  return 0;
}

int type(CommandLine& line) {
  line.footer("Without TEXT, it types what is on stdin.");
  const Words operands = line.parse("ID [TEXT]", 1, 2);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  unwrap(sandbox.type(operands.size() > 1 ? operands[1] : read_all(standard_input, 1 << 20)));
  return 0;
}

int key(CommandLine& line) {
  line.footer("KEY is a name such as Return or F5, or several joined by +, as in ctrl+shift+t.");
  const Words operands = line.parse("ID KEY", 2, 2);
  unwrap(find_sandbox(line, operands[0]).key(operands[1]));
  return 0;
}

}  // namespace

std::span<const Verb> desktop_verbs() {
  static constexpr std::array verbs = {
      Verb{"view", "Show and open the address of a desktop's noVNC page", view},
      Verb{"screenshot", "Save a desktop's screen as a PNG", screenshot},
      Verb{"click", "Click or scroll on a desktop", click},
      Verb{"type", "Type text on a desktop", type}, Verb{"key", "Press a key on a desktop", key}};
  return verbs;
}

}  // namespace hutch::cli
