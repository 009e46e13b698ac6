#include "runtime/desktop/desktop.hpp"

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/desktop/png.hpp"
#include "runtime/desktop/viewer/client.hpp"
#include "runtime/sandbox/client/remote_command.hpp"

namespace hutch::desktop {
namespace {

using namespace std::chrono_literals;
using sandbox::Handle;

constexpr const char* control_program = "/usr/local/bin/hutch-desktop-control";
constexpr int bad_request = 2;

/// Long enough for a desktop that is still starting on a busy host.
constexpr auto control_timeout = 60s;
constexpr auto time_for_a_byte = 50ms;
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
  // On SIGINT it gives back the keys that it has borrowed.
  const CheckOutputOptions options{.input = text,
                                   .timeout = control_timeout + time_for_a_byte * std::ssize(text),
                                   .limit = largest_answer,
                                   .usage_error = bad_request,
                                   .stop_signal = SIGINT};
  return in_context("the desktop of " + quote(sandbox.record().name),
                    [&] { return sandbox::check_output(sandbox, words, options); });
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
