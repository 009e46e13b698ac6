#include "runtime/cli/build_display.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

constexpr std::size_t output_rows_of_a_step = 6;
constexpr std::chrono::milliseconds time_between_frames{100};

// Without wrapping, a line takes one row however wide its characters are.
constexpr std::string_view wrapping_off = "\x1b[?7l";
constexpr std::string_view wrapping_on = "\x1b[?7h";

std::string title_of(const BuildEvent& event) {
  const std::string place = fmt::format("[{}{}{}/{}] ", event.stage, event.stage.empty() ? "" : " ",
                                        event.step, event.steps);
  return printable((event.steps > 0 ? place : "") +
                   std::string(cut(event.instruction, '\n').before));
}

std::string in_seconds(std::chrono::duration<double> time) {
  return fmt::format("{:.1f}s", time.count());
}

std::string display_row(std::string_view status, std::string_view text) {
  return fmt::format("{:>7}  {}\n", status, text);
}

}  // namespace

BuildDisplay::~BuildDisplay() {
  running_.clear();
  try {
    draw("");
  } catch (const std::exception&) {
    // The terminal has gone, and with it what was to be erased.
  }
}

void BuildDisplay::show(const BuildEvent& event) {
  using enum BuildEvent::Kind;
  if (event.kind == warning) {
    draw(fmt::format("hutch: warning: {}\n", printable(event.text)));
  } else if (event.kind == started) {
    running_[event.id] = {title_of(event), Clock::now(), {}};
    refresh();
  } else if (event.kind != output) {
    running_.erase(event.id);
    const std::string time = event.cached ? "cached" : in_seconds(event.elapsed);
    draw(display_row(event.kind == failed ? "failed" : time, title_of(event)));
  } else if (const auto step = running_.find(event.id); step != running_.end()) {
    std::deque<std::string>& lines = step->second.output;
    lines.push_back(printable(event.text));
    if (lines.size() > output_rows_of_a_step) {
      lines.pop_front();
    }
    refresh();
  }
}

void BuildDisplay::refresh() {
  if (Clock::now() - last_drawn_ >= time_between_frames) {
    draw("");
  }
}

void BuildDisplay::draw(const std::string& lasting) {
  last_drawn_ = Clock::now();
  std::string frame = rows_drawn_ > 0 ? fmt::format("\x1b[{}A\r\x1b[J", rows_drawn_) : "";
  frame.append(lasting).append(wrapping_off);

  // A row that scrolls off the screen could not be erased again.
  const std::size_t room = std::max<std::size_t>(terminal_size().rows, 2) - 1;
  const std::size_t share =
      std::max<std::size_t>(room / std::max<std::size_t>(running_.size(), 1), 1);
  rows_drawn_ = 0;
  for (const auto& [id, step] : running_) {
    if (rows_drawn_ == room) {
      break;
    }
    frame += display_row(in_seconds(last_drawn_ - step.started), step.title);
    const std::size_t shown = std::min(step.output.size(), share - 1);
    for (std::size_t line = step.output.size() - shown; line < step.output.size(); ++line) {
      frame += display_row("", "| " + step.output[line]);
    }
    rows_drawn_ += 1 + shown;
  }
  write_all(standard_error, frame.append(wrapping_on));
}

}  // namespace hutch::cli
