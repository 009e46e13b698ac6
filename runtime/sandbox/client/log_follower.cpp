#include "runtime/sandbox/client/log_follower.hpp"

#include <sys/inotify.h>

#include <array>

#include "base/interrupt.hpp"

namespace hutch::sandbox {

LogFollower::LogFollower(const Handle& sandbox, const char* name, const LogOptions& options)
    : directory_(sandbox.directory()), options_(options), cursor_(directory_.fd(), name) {
  if (options.follow) {
    changes_ = Fd(check(::inotify_init1(IN_CLOEXEC), "watch the log"));
    check(::inotify_add_watch(changes_.get(), proc_path(directory_.fd()).c_str(), IN_MODIFY),
          "watch the log");
    supervisor_ = sandbox.try_connect();
  }
  read_new();
  if (options.tail) {
    keep_last_lines(*options.tail);
  }
}

LogChunk LogFollower::next() {
  while (ready_.empty() && supervisor_) {
    wait_for_change();
    read_new();
  }
  if (ready_.empty()) {
    return {};
  }
  LogChunk chunk = std::move(ready_.front());
  ready_.pop_front();
  return chunk;
}

void LogFollower::read_new() {
  cursor_.read_new([this](Stream stream, std::string_view data) {
    const bool is_stderr = stream == Stream::err;
    if (!data.empty() && (is_stderr ? options_.err : options_.out)) {
      ready_.push_back({std::string(data), is_stderr});
    }
  });
}

void LogFollower::keep_last_lines(std::size_t count) {
  std::deque<LogChunk> lines;
  for (const LogChunk& chunk : ready_) {
    for (std::string_view rest = chunk.data; !rest.empty();) {
      if (lines.empty() || lines.back().is_stderr != chunk.is_stderr ||
          lines.back().data.ends_with('\n')) {
        lines.push_back({"", chunk.is_stderr});
      }
      const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
      lines.back().data += rest.substr(0, length);
      rest.remove_prefix(length);
      if (lines.size() > count) {
        lines.pop_front();
      }
    }
  }
  ready_ = std::move(lines);
}

void LogFollower::wait_for_change() {
  std::array<pollfd, 2> sources = {{{changes_.get(), POLLIN}, {supervisor_->fd().get(), POLLIN}}};
  wait_interruptibly(sources);
  if (std::array<char, 4096> events; sources[0].revents != 0) {
    read_some(changes_, events);
  }
  if (sources[1].revents != 0) {
    supervisor_.reset();
  }
}

}  // namespace hutch::sandbox
