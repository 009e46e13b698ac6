#include "runtime/sandbox/state/log.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t header_size = 4;

std::string older_file_of(const char* name) {
  return fmt::format("{}.1", name);
}

}  // namespace

void LogWriter::append(Stream stream, std::string_view data) noexcept {
  has_activity_ = true;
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
    std::string entry = {static_cast<char>(stream), length(0), length(8), length(16)};
    write_all(file_, entry.append(data));
    size_ += entry.size();
  } catch (const std::exception&) {
    if (file_ && ::ftruncate(file_.get(), static_cast<off_t>(size_)) < 0) {
      size_ = file_limit;  // Rotate, so that no entry follows a partial one.
    }
  }
}

void LogCursor::read_new(const LogSink& sink) {
  // The newer file is opened first. If a rotation comes between, both are the same file.
  Fd current = try_open_file(directory_, name_, O_RDONLY);
  Fd older = try_open_file(directory_, older_file_of(name_), O_RDONLY);
  drain(sink);
  if (!is_current(current)) {
    switch_to(std::move(older), sink);
    switch_to(std::move(current), sink);
  }
}

bool LogCursor::is_current(const Fd& file) const {
  return file && file_ && status_of(file).st_ino == status_of(file_).st_ino;
}

void LogCursor::switch_to(Fd next, const LogSink& sink) {
  if (next && !is_current(next)) {
    file_ = std::move(next);
    pending_.clear();
    drain(sink);
  }
}

void LogCursor::drain(const LogSink& sink) {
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

}  // namespace hutch::sandbox
