#include "runtime/sandbox/state/log.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t header_size = 4;

std::string older_file_of(const char* name) {
  return fmt::format("{}.1", name);
}

/// Follows the log across rotations, and keeps a piece that is not whole yet for the next time.
class LogReader {
 public:
  LogReader(BorrowedFd directory, const char* name) : directory_(directory), name_(name) {}

  void read_new(const LogSink& sink) {
    // The newer is opened first: if a rotation comes between, the two are one file.
    Fd current = try_open_file(directory_, name_, O_RDONLY);
    Fd older = try_open_file(directory_, older_file_of(name_), O_RDONLY);
    drain(sink);
    if (!is_ours(current)) {
      move_on(std::move(older), sink);
      move_on(std::move(current), sink);
    }
  }

 private:
  [[nodiscard]] bool is_ours(const Fd& file) const {
    return file && file_ && status_of(file).st_ino == status_of(file_).st_ino;
  }

  void move_on(Fd next, const LogSink& sink) {
    if (next && !is_ours(next)) {
      file_ = std::move(next);
      pending_.clear();
      drain(sink);
    }
  }

  void drain(const LogSink& sink) {
    if (!file_) {
      return;
    }
    pending_ += read_all(file_, default_file_limit);
    std::string_view rest = pending_;
    while (rest.size() >= header_size) {
      const auto byte = [&](int index) -> std::size_t { return std::uint8_t(rest[index]); };
      const std::size_t length = byte(1) | byte(2) << 8 | byte(3) << 16;
      if (rest.size() < header_size + length) {
        break;
      }
      sink(static_cast<Stream>(rest[0]), rest.substr(header_size, length));
      rest.remove_prefix(header_size + length);
    }
    pending_ = std::string(rest);
  }

  BorrowedFd directory_;
  const char* name_;
  Fd file_;
  std::string pending_;
};

void read_last_lines(LogReader& reader, std::size_t count, const LogSink& sink) {
  std::deque<std::pair<Stream, std::string>> lines;
  reader.read_new([&](Stream stream, std::string_view data) {
    while (!data.empty()) {
      if (lines.empty() || lines.back().first != stream || lines.back().second.ends_with('\n')) {
        lines.emplace_back(stream, "");
      }
      const std::size_t length = std::min(data.find('\n'), data.size() - 1) + 1;
      lines.back().second += data.substr(0, length);
      data.remove_prefix(length);
      if (lines.size() > count) {
        lines.pop_front();
      }
    }
  });
  for (const auto& [stream, line] : lines) {
    sink(stream, line);
  }
}

void follow(const Handle& sandbox, const Directory& directory, LogReader& reader,
            const LogSink& sink) {
  const Fd changes(check(::inotify_init1(IN_CLOEXEC), "watch the log"));
  check(::inotify_add_watch(changes.get(), proc_path(directory.fd()).c_str(), IN_MODIFY),
        "watch the log");
  // A supervisor says nothing to a client that asks for nothing, and hangs up when it ends.
  if (const auto supervisor = sandbox.try_connect()) {
    std::array<pollfd, 2> sources = {{{changes.get(), POLLIN}, {supervisor->fd().get(), POLLIN}}};
    while (sources[1].revents == 0) {
      reader.read_new(sink);
      wait_for_any(sources);
      if (std::array<char, 4096> events; sources[0].revents != 0) {
        read_some(changes, events);
      }
    }
  }
  reader.read_new(sink);
}

}  // namespace

void LogWriter::append(Stream stream, std::string_view data) noexcept {
  has_news_ = true;
  try {
    if (size_ >= file_limit) {
      check(::renameat(directory_.get(), name_, directory_.get(), older_file_of(name_).c_str()),
            "rotate");
      file_.reset();
    }
    if (!file_) {
      size_ = 0;
      file_ = open_file(directory_, name_, O_WRONLY | O_CREAT | O_APPEND, 0600);
      size_ = status_of(file_).st_size;
    }
    const auto length = [&](int shift) { return static_cast<char>(data.size() >> shift); };
    std::string piece = {static_cast<char>(stream), length(0), length(8), length(16)};
    write_all(file_, piece.append(data));
    size_ += piece.size();
  } catch (const std::exception&) {
    if (file_ && ::ftruncate(file_.get(), static_cast<off_t>(size_)) < 0) {
      size_ = file_limit;  // Nothing may follow half a piece.
    }
  }
}

void read_log(const Handle& sandbox, const LogOptions& options, const LogSink& sink) {
  const Directory directory = sandbox.directory();
  LogReader reader(directory.fd(), options.name);
  if (options.tail) {
    read_last_lines(reader, *options.tail, sink);
  } else {
    reader.read_new(sink);
  }
  if (options.follow) {
    follow(sandbox, directory, reader, sink);
  }
}

}  // namespace hutch::sandbox
