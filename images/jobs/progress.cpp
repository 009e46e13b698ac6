#include "images/jobs/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "base/io.hpp"
#include "base/units.hpp"
#include "base/variable.hpp"
#include "images/jobs/registry_jobs.hpp"

// images/jobs/codec.cpp has these. A unity build shows this file their template, but not their
// fields.
extern template std::string hutch::encode_message(const hutch::images::TransferNote&);
extern template std::string hutch::encode_message(const hutch::images::RemoteImageNote&);

namespace hutch::images {
namespace {

constexpr std::chrono::milliseconds frame_interval{100};

bool can_redraw(BorrowedFd output) {
  return ::isatty(output.get()) == 1 && variable("TERM") != "dumb";
}

std::size_t columns_of(BorrowedFd terminal) {
  winsize size{};
  return ::ioctl(terminal.get(), TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

std::string format_bar(std::uint64_t done, std::uint64_t total) {
  if (total == 0) {
    return format_size(done);
  }
  constexpr std::uint64_t width = 24;
  return fmt::format("[{:{}}] {} of {}", std::string(std::min(done, total) * width / total, '='),
                     width, format_size(done), format_size(total));
}

}  // namespace

Progress::Bar::Bar(Progress& progress, std::string label, std::uint64_t total)
    : progress_(progress) {
  const std::lock_guard lock(progress_.mutex_);
  row_ = progress_.rows_.insert(progress_.rows_.end(), {std::move(label), total});
  progress_.draw();
}

Progress::Bar::~Bar() {
  const std::lock_guard lock(progress_.mutex_);
  progress_.rows_.erase(row_);
  progress_.draw();
}

void Progress::Bar::advance(std::uint64_t bytes) {
  move_to(row_->done + bytes);
}

void Progress::Bar::move_to(std::uint64_t done) {
  const std::lock_guard lock(progress_.mutex_);
  row_->done = done;
  if (std::chrono::steady_clock::now() - progress_.last_drawn_ >= frame_interval) {
    progress_.draw();
  }
}

Progress::Progress(BorrowedFd output) : output_(output), on_terminal_(can_redraw(output)) {}

void Progress::say(std::string_view line) {
  const std::lock_guard lock(mutex_);
  draw(fmt::format("{}\n", line));
}

void Progress::send_notes_to(Fd socket) {
  notes_.emplace(std::move(socket), "the caller");
}

void Progress::report(const TransferEvent& event) {
  if (!notes_) {
    return;
  }
  if (event.done > 0 && event.done < event.total) {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    auto& last = last_counted_[{event.kind, event.digest}];
    // A caller that is slow to read them must not slow the transfer.
    if (now - last < frame_interval || !wait_for(notes_->fd(), POLLOUT, std::chrono::seconds(0))) {
      return;
    }
    last = now;
  }
  notes_->send(TransferNote{event});
}

void Progress::report(const RemoteImage& image) const {
  notes_.value().send(RemoteImageNote{image});
}

void Progress::draw(std::string_view new_lines) noexcept try {
  last_drawn_ = std::chrono::steady_clock::now();
  // Moves up over the old bars, and erases them.
  std::string text = rows_on_screen_ > 0 ? fmt::format("\x1b[{}A\r\x1b[J", rows_on_screen_) : "";
  text += new_lines;
  if (on_terminal_) {
    // A row that wrapped would spoil the count.
    const std::size_t width = columns_of(output_) - 1;
    for (const Row& row : rows_) {
      text += fmt::format("{:26}{}", row.label, format_bar(row.done, row.total)).substr(0, width);
      text += '\n';
    }
    rows_on_screen_ = rows_.size();
  }
  write_all(output_, text);
} catch (const std::exception&) {
  // A failure to show progress must not fail the job.
}

}  // namespace hutch::images
