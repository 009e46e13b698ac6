#include "runtime/sandbox/client/log_follower.hpp"

#include <algorithm>

#include "base/timestamp.hpp"

namespace hutch::sandbox {
namespace {

/// Takes the text up to and including the first newline, or else all of it.
std::string_view take_log_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace

LogFollower::LogFollower(const Handle& sandbox, const char* name, const LogOptions& options)
    : directory_(sandbox.directory()),
      options_(options),
      cursor_(directory_.fd(), name),
      time_(sandbox.record().created) {
  if (options.follow) {
    changes_.emplace(directory_.fd(), IN_MODIFY);
    supervisor_ = sandbox.try_connect();
  }
  // The answer makes the connection readable, just as the supervisor's exit does.
  if (supervisor_ && options.ends_with_run &&
      (directory_.read_state().status == Status::restarting ||
       !unless_disconnected([this] { supervisor_->send(protocol::Wait{}); }))) {
    supervisor_.reset();
  }
  read_new();
  if (options.tail) {
    keep_last_lines(*options.tail);
  }
}

LogChunk LogFollower::next() {
  LogChunk chunk;
  while (chunk.data.empty() && (supervisor_ || !ready_.empty())) {
    if (ready_.empty()) {
      wait_for_change();
      read_new();
      continue;
    }
    chunk = std::move(ready_.front());
    ready_.pop_front();
    if (options_.since || options_.until || options_.timestamps) {
      apply_times(chunk);
    }
  }
  return chunk;
}

void LogFollower::read_new() {
  cursor_.read_new([this](Stream stream, std::int64_t time, std::string_view data) {
    time_ = time != 0 ? time : time_;
    const bool is_stderr = stream == Stream::err;
    if (!data.empty() && (is_stderr ? options_.err : options_.out)) {
      ready_.push_back({std::string(data), is_stderr, from_nanoseconds(time_)});
    }
  });
}

void LogFollower::keep_last_lines(std::size_t count) {
  std::deque<LogChunk> lines;
  for (const LogChunk& chunk : ready_) {
    for (std::string_view rest = chunk.data; !rest.empty();) {
      if (lines.empty() || lines.back().is_stderr != chunk.is_stderr ||
          lines.back().data.ends_with('\n')) {
        lines.push_back({"", chunk.is_stderr, chunk.time});
      }
      lines.back().data += take_log_line(rest);
      if (lines.size() > count) {
        lines.pop_front();
      }
    }
  }
  ready_ = std::move(lines);
}

void LogFollower::wait_for_change() {
  const Timeout left = time_until(options_.until);
  if (left == std::chrono::milliseconds(0) || changes_->wait(supervisor_->fd(), left)) {
    supervisor_.reset();
  }
}

void LogFollower::apply_times(LogChunk& chunk) {
  const bool is_in_range = chunk.time >= options_.since.value_or(chunk.time) &&
                           chunk.time <= options_.until.value_or(chunk.time);
  const std::string prefix =
      options_.timestamps ? format_time(to_nanoseconds(chunk.time)) + " " : "";
  Line& line = lines_.at(chunk.is_stderr ? 1 : 0);
  std::string kept;
  for (std::string_view rest = chunk.data; !rest.empty();) {
    const std::string_view text = take_log_line(rest);
    line.is_wanted = line.has_begun ? line.is_wanted : is_in_range;
    if (line.is_wanted) {
      kept.append(line.has_begun ? std::string_view() : prefix).append(text);
    }
    line.has_begun = !text.ends_with('\n');
  }
  chunk.data = std::move(kept);
}

}  // namespace hutch::sandbox
