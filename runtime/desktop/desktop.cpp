#include "runtime/desktop/desktop.hpp"

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <optional>

#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::desktop {
namespace {

using namespace std::literals;
using sandbox::Handle;

constexpr const char* control_program = "/usr/local/bin/hutch-desktop-control";
constexpr int bad_request = 2;

/// Long enough for a desktop that is still starting on a busy host.
constexpr auto control_timeout = 60s;
constexpr auto timeout_per_byte = 50ms;
constexpr std::size_t largest_answer = 64 << 20;
constexpr std::size_t longest_text = 64 << 10;

void require_desktop(const Handle& sandbox) {
  if (sandbox.record().vnc_password.empty()) {
    fail(ErrorCode::unsupported,
         "the sandbox {} has no desktop; run hutch:browser, or an image that is built on it",
         quote(sandbox.record().name));
  }
}

using Words = std::vector<std::string>;

/// The text travels as input, since every user of the host can read a command's arguments.
std::string control(const Handle& sandbox, Words words, std::string_view text = {}) {
  require_desktop(sandbox);
  const auto typing = timeout_per_byte * (words.front() == "type" ? std::ssize(text) : 0);
  words.insert(words.begin(), control_program);
  // On SIGINT the program releases what it has pressed, and restores the keys that it has remapped.
  const CheckOutputOptions options{.input = text,
                                   .timeout = control_timeout + typing,
                                   .limit = largest_answer,
                                   .usage_error = bad_request,
                                   .stop_signal = SIGINT};
  try {
    return sandbox::check_output(sandbox, words, options);
  } catch (const Error& error) {
    const std::string desktop = "the desktop of " + quote(sandbox.record().name);
    // The program answers a request that it does not know with its usage, which ends so.
    if (error.message().ends_with("Then nothing was pressed.")) {
      fail(ErrorCode::unsupported,
           "{} is too old for that; rebuild its image, starting with 'hutch pull hutch:browser'",
           desktop);
    }
    throw with_context(desktop, error);
  }
}

[[noreturn]] void fail_bad_answer(const Handle& sandbox, std::string_view wanted) {
  fail(ErrorCode::failed, "the desktop of {} sent something that is no {}",
       quote(sandbox.record().name), wanted);
}

void append_numbers(Words& words, std::initializer_list<int> numbers) {
  for (const int number : numbers) {
    words.push_back(std::to_string(number));
  }
}

Words request(std::string verb, std::initializer_list<int> numbers) {
  Words words = {std::move(verb)};
  append_numbers(words, numbers);
  return words;
}

void control_holding(const Handle& sandbox, const std::string& hold, Words words) {
  if (!hold.empty()) {
    in_context("the keys to hold", [&] { check_text(hold); });
    words.insert(words.begin(), {"hold", hold});
  }
  control(sandbox, std::move(words));
}

int number_of_holdable(MouseButton button) {
  if (button < MouseButton::left || button > MouseButton::right) {
    fail(ErrorCode::invalid_argument, "only the left, middle or right button can be held down");
  }
  return static_cast<int>(button);
}

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return number;
}

/// Removes a complete chunk of this type from the front, if there is one, and returns its data.
std::optional<std::string_view> take_chunk(std::string_view& rest, std::string_view type) {
  constexpr std::size_t framing = 12;  // The length, the type and a checksum.
  const std::size_t length = read_number(rest);
  if (rest.size() < framing || rest.size() - framing < length || rest.substr(4, 4) != type) {
    return std::nullopt;
  }
  const std::string_view data = rest.substr(8, length);
  rest.remove_prefix(framing + length);
  return data;
}

bool is_screen(std::string_view header) {
  const auto fits = [](std::uint32_t side) { return side > 0 && side <= longest_screen_side; };
  constexpr auto rgb_not_interlaced = "\x08\x02\0\0\0"sv;
  return header.size() == 13 && fits(read_number(header)) && fits(read_number(header.substr(4))) &&
         header.ends_with(rgb_not_interlaced);
}

/// Whether a file is a PNG of a size that a screen can have, with pixels and nothing else.
/// Metadata, animation or trailing bytes could attack a viewer. The pixels are not decoded.
bool is_plain_png(std::string_view file) {
  constexpr auto signature = "\x89PNG\r\n\x1a\n"sv;
  if (!file.starts_with(signature)) {
    return false;
  }
  file.remove_prefix(signature.size());
  if (!is_screen(take_chunk(file, "IHDR").value_or("")) || !take_chunk(file, "IDAT")) {
    return false;
  }
  while (take_chunk(file, "IDAT")) {
  }
  return take_chunk(file, "IEND") == ""sv && file.empty();
}

}  // namespace

viewer::Addresses view(const Handle& sandbox) {
  require_desktop(sandbox);
  return viewer::find_or_start(sandbox, control_timeout);
}

std::string screenshot(const Handle& sandbox, const ScreenshotOptions& options) {
  const bool is_valid_scale = options.scale > 0 && options.scale <= largest_screenshot_scale;
  if (!is_valid_scale) {
    fail(ErrorCode::invalid_argument, "the scale must be above 0, and at most {}",
         largest_screenshot_scale);
  }
  Words words = {"screenshot"};
  if (options.region || options.scale != 1) {
    words.push_back(fmt::format("{}", options.scale));
  }
  if (const auto& region = options.region) {
    append_numbers(words, {region->x, region->y, region->width, region->height});
  }
  std::string picture = control(sandbox, std::move(words));
  if (!is_plain_png(picture)) {
    fail_bad_answer(sandbox, "screenshot");
  }
  return picture;
}

ScreenPoint cursor_position(const Handle& sandbox) {
  const std::string answer = control(sandbox, {"position"});
  const auto coordinate = [&](std::string_view text) {
    const int number = parse_integer<int>(text).value_or(-1);
    if (number < 0 || number >= longest_screen_side) {
      fail_bad_answer(sandbox, "position");
    }
    return number;
  };
  const Cut parts = cut(trim(answer), ' ');
  return {coordinate(parts.before), coordinate(parts.after.value_or(""))};
}

std::string clipboard(const Handle& sandbox) {
  std::string text = control(sandbox, {"clipboard", std::to_string(largest_clipboard)});
  if (text.size() > largest_clipboard || !is_utf8(text)) {
    fail_bad_answer(sandbox, "clipboard's text");
  }
  return text;
}

void set_clipboard(const Handle& sandbox, std::string_view text) {
  if (text.size() > largest_clipboard) {
    fail(ErrorCode::invalid_argument, "the text for the clipboard is longer than {}",
         format_size(largest_clipboard));
  }
  in_context("the text for the clipboard", [&] { check_text(text); });
  control(sandbox, {"set-clipboard"}, text);
}

void click(const Handle& sandbox, ScreenPoint point, MouseButton button, int count,
           const std::string& hold) {
  if (count < 0 || count > most_clicks) {
    fail(ErrorCode::invalid_argument, "the count of clicks must be from 0 to {}", most_clicks);
  }
  control_holding(sandbox, hold,
                  request("click", {point.x, point.y, static_cast<int>(button), count}));
}

void drag(const Handle& sandbox, std::span<const ScreenPoint> path, MouseButton button,
          const std::string& hold) {
  if (path.size() < 2 || path.size() > most_drag_points) {
    fail(ErrorCode::invalid_argument, "a drag must have from 2 to {} points", most_drag_points);
  }
  Words words = request("drag", {number_of_holdable(button)});
  for (const ScreenPoint& point : path) {
    append_numbers(words, {point.x, point.y});
  }
  control_holding(sandbox, hold, std::move(words));
}

void scroll(const Handle& sandbox, ScreenPoint point, int dx, int dy, const std::string& hold) {
  if (std::min(dx, dy) < -most_clicks || std::max(dx, dy) > most_clicks) {
    fail(ErrorCode::invalid_argument, "one call can scroll by at most {} notches each way",
         most_clicks);
  }
  control_holding(sandbox, hold, request("scroll", {point.x, point.y, dx, dy}));
}

void button(const Handle& sandbox, MouseButton button, Stroke stroke) {
  control(sandbox, request(stroke == Stroke::down ? "button-down" : "button-up",
                           {number_of_holdable(button)}));
}

void type(const Handle& sandbox, std::string_view text) {
  in_context("the text to type", [&] { check_text(text); });
  if (text.size() > longest_text) {
    fail(ErrorCode::invalid_argument, "the text to type is longer than {}; copy it in as a file",
         format_size(longest_text));
  }
  control(sandbox, {"type"}, text);
}

void key(const Handle& sandbox, const std::string& chord) {
  in_context("the key", [&] { check_text(chord); });
  control(sandbox, {"key", chord});
}

void key(const Handle& sandbox, const std::string& chord, Stroke stroke) {
  in_context("the key", [&] { check_text(chord); });
  control(sandbox, {stroke == Stroke::down ? "key-down" : "key-up", chord});
}

}  // namespace hutch::desktop
