#include "runtime/desktop/desktop.hpp"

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

/// The text travels as input, since every user of the host can read a command's arguments.
std::string control(const Handle& sandbox, std::vector<std::string> words,
                    std::string_view text = {}) {
  require_desktop(sandbox);
  words.insert(words.begin(), control_program);
  // On SIGINT the program restores the key codes that it has remapped.
  const CheckOutputOptions options{.input = text,
                                   .timeout = control_timeout + timeout_per_byte * std::ssize(text),
                                   .limit = largest_answer,
                                   .usage_error = bad_request,
                                   .stop_signal = SIGINT};
  return in_context("the desktop of " + quote(sandbox.record().name),
                    [&] { return sandbox::check_output(sandbox, words, options); });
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

std::string screenshot(const Handle& sandbox) {
  std::string picture = control(sandbox, {"screenshot"});
  if (!is_plain_png(picture)) {
    fail(ErrorCode::failed, "the desktop of {} sent something that is no screenshot",
         quote(sandbox.record().name));
  }
  return picture;
}

void click(const Handle& sandbox, int x, int y, MouseButton button, int count) {
  if (count < 0 || count > most_clicks) {
    fail(ErrorCode::invalid_argument, "the count of clicks must be from 0 to {}", most_clicks);
  }
  control(sandbox, {"click", std::to_string(x), std::to_string(y),
                    std::to_string(static_cast<int>(button)), std::to_string(count)});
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

}  // namespace hutch::desktop
