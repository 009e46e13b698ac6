#include <unistd.h>

#include <array>

#include "base/io.hpp"
#include "base/output_file.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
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

ScreenRegion parse_region(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 4) {
    fail(ErrorCode::invalid_argument, "--region must be X,Y,WIDTH,HEIGHT, not {}", quote(text));
  }
  const auto part = [&](std::size_t index) {
    return parse_number("each part of --region", std::string(parts[index]));
  };
  return {part(0), part(1), part(2), part(3)};
}

double parse_scale(const std::string& text) {
  const auto scale = parse_decimal(text);
  if (!scale) {
    fail(ErrorCode::invalid_argument, "--scale must be a number such as 0.5, not {}", quote(text));
  }
  return *scale;
}

ScreenPoint point_at(const Words& operands, std::size_t index) {
  return {parse_number("X", operands[index]), parse_number("Y", operands[index + 1])};
}

void declare_held_keys(CommandLine& line, std::string& hold) {
  line.option("--hold", "KEY", hold, "Keys that are down meanwhile, such as shift or ctrl+alt");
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
  ScreenshotOptions options;
  line.option(
      "--region", "X,Y,WIDTH,HEIGHT",
      [&](const std::string& text) { options.region = parse_region(text); },
      "Only this part of the screen");
  line.option(
      "--scale", "FACTOR", [&](const std::string& text) { options.scale = parse_scale(text); },
      "Resize the picture, as with 0.5 or 2");
  line.footer("A FILE of - is stdout.");
  const Words operands = line.parse("ID FILE", 2, 2);
  const std::string& path = operands[1];
  if (path == "-" && ::isatty(STDOUT_FILENO) == 1) {
    fail(ErrorCode::invalid_argument, "a terminal cannot show a PNG; name a file, or redirect");
  }
  const std::string picture = unwrap(find_sandbox(line, operands[0]).screenshot(options));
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
  std::string hold;
  line.option("--button", "NAME", button, "left (default), middle, right, wheel_up or wheel_down");
  line.option("--count", "N", count, "2 for a double click, 3 for a triple click");
  declare_held_keys(line, hold);
  const Words operands = line.parse("ID X Y", 3, 3);
  const auto [x, y] = point_at(operands, 1);
  unwrap(
      find_sandbox(line, operands[0])
          .click(x, y, unwrap(parse_mouse_button(button)), parse_number("--count", count), hold));
  return 0;
}

int mouse_move(CommandLine& line) {
  const Words operands = line.parse("ID X Y", 3, 3);
  const auto [x, y] = point_at(operands, 1);
  unwrap(find_sandbox(line, operands[0]).move_mouse(x, y));
  return 0;
}

int mouse_drag(CommandLine& line) {
  std::string button = "left";
  std::string hold;
  line.option("--button", "NAME", button, "left (default), middle or right");
  declare_held_keys(line, hold);
  line.footer("The button goes down at the first point, and up at the last.");
  const Words operands = line.parse("ID X Y X Y...", 5, CommandLine::any_number);
  if (operands.size() % 2 == 0) {
    line.refuse("the last point has no Y");
  }
  std::vector<ScreenPoint> path;
  for (std::size_t index = 1; index < operands.size(); index += 2) {
    path.push_back(point_at(operands, index));
  }
  unwrap(find_sandbox(line, operands[0]).drag(path, unwrap(parse_mouse_button(button)), hold));
  return 0;
}

int mouse_scroll(CommandLine& line) {
  std::string dx = "0";
  std::string dy = "0";
  std::string hold;
  line.option("--dx", "N", dx, "Notches to the right, or if negative to the left");
  line.option("--dy", "N", dy, "Notches down, or if negative up");
  declare_held_keys(line, hold);
  const Words operands = line.parse("ID X Y", 3, 3);
  const auto [x, y] = point_at(operands, 1);
  unwrap(find_sandbox(line, operands[0])
             .scroll(x, y, parse_number("--dx", dx), parse_number("--dy", dy), hold));
  return 0;
}

template <auto stroke>
int mouse_button(CommandLine& line) {
  std::string button = "left";
  line.option("--button", "NAME", button, "left (default), middle or right");
  const Sandbox sandbox = find_sandbox(line, line.parse("ID", 1, 1)[0]);
  unwrap((sandbox.*stroke)(unwrap(parse_mouse_button(button))));
  return 0;
}

int mouse_position(CommandLine& line) {
  const auto [x, y] = unwrap(find_sandbox(line, line.parse("ID", 1, 1)[0]).cursor_position());
  print_line(fmt::format("{} {}", x, y));
  return 0;
}

std::span<const Verb> mouse_verbs() {
  static constexpr std::array verbs = {
      Verb{"move", "Move the pointer", mouse_move},
      Verb{"drag", "Move the pointer with a button down", mouse_drag},
      Verb{"scroll", "Turn the wheel at a pixel", mouse_scroll},
      Verb{"down", "Press a button, and keep it down", mouse_button<&Sandbox::mouse_down>},
      Verb{"up", "Release a button", mouse_button<&Sandbox::mouse_up>},
      Verb{"position", "Show where the pointer is", mouse_position}};
  return verbs;
}

int type(CommandLine& line) {
  line.footer("Without TEXT, it types what is on stdin.");
  const Words operands = line.parse("ID [TEXT]", 1, 2);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  unwrap(sandbox.type(operands.size() > 1 ? operands[1] : read_all(standard_input, 1 << 20)));
  return 0;
}

int key(CommandLine& line) {
  bool down = false;
  bool up = false;
  line.flag("--down", down, "Keep it down");
  line.flag("--up", up, "Only release it");
  line.footer("KEY is a name such as Return or F5, or several joined by +, as in ctrl+shift+t.");
  const Words operands = line.parse("ID KEY", 2, 2);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  if (down == up) {
    unwrap(sandbox.key(operands[1]));
  } else {
    unwrap(down ? sandbox.key_down(operands[1]) : sandbox.key_up(operands[1]));
  }
  return 0;
}

int clipboard_get(CommandLine& line) {
  const std::string text = unwrap(find_sandbox(line, line.parse("ID", 1, 1)[0]).clipboard());
  if (::isatty(STDOUT_FILENO) != 1) {
    print(text);
    return 0;
  }
  // A web page may have chosen the text, so it must not act on the terminal.
  for (const std::string_view one_line : split(text, '\n')) {
    print_line(printable(one_line));
  }
  return 0;
}

int clipboard_set(CommandLine& line) {
  line.footer("Without TEXT, it takes what is on stdin.");
  const Words operands = line.parse("ID [TEXT]", 1, 2);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  unwrap(sandbox.set_clipboard(operands.size() > 1 ? operands[1]
                                                   : read_all(standard_input, largest_clipboard)));
  return 0;
}

std::span<const Verb> clipboard_verbs() {
  static constexpr std::array verbs = {Verb{"get", "Show the clipboard's text", clipboard_get},
                                       Verb{"set", "Put text on the clipboard", clipboard_set}};
  return verbs;
}

}  // namespace

std::span<const Verb> desktop_verbs() {
  static constexpr std::array verbs = {
      Verb{"view", "Show and open the address of a desktop's noVNC page", view},
      Verb{"screenshot", "Save a desktop's screen as a PNG", screenshot},
      Verb{"click", "Click on a desktop", click},
      Verb{"mouse", "Move, drag and scroll on a desktop", nullptr, mouse_verbs},
      Verb{"type", "Type text on a desktop", type},
      Verb{"key", "Press a key on a desktop", key},
      Verb{"clipboard", "Read and set a desktop's clipboard", nullptr, clipboard_verbs}};
  return verbs;
}

}  // namespace hutch::cli
