#include "runtime/sandbox/state/log.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/timestamp.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t length_size = 3;
constexpr std::size_t header_size = 1 + length_size;
constexpr std::size_t time_size = 8;
constexpr std::uint8_t has_time_flag = 0x80;

void append_little_endian(std::string& bytes, std::uint64_t number, std::size_t size) {
  for (std::size_t index = 0; index < size; ++index) {
    bytes += static_cast<char>(number >> (8 * index));
  }
}

std::uint64_t read_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    number |= std::uint64_t{static_cast<std::uint8_t>(bytes[index])} << (8 * index);
  }
  return number;
}

std::string older_file_of(const char* name) {
  return fmt::format("{}.1", name);
}

/// Calls `sink` for each whole entry, and returns the bytes after the last.
std::string_view read_entries(std::string_view rest, const LogSink& sink) {
  while (rest.size() >= header_size) {
    const std::size_t length = read_little_endian(rest.substr(1, length_size));
    if (rest.size() < header_size + length) {
      break;
    }
    const auto kind = static_cast<std::uint8_t>(rest[0]);
    const std::string_view data = rest.substr(header_size, length);
    const std::string_view time = data.substr(0, (kind & has_time_flag) != 0 ? time_size : 0);
    sink(static_cast<Stream>(kind & ~has_time_flag),
         static_cast<std::int64_t>(read_little_endian(time)), data.substr(time.size()));
    rest.remove_prefix(header_size + length);
  }
  return rest;
}

}  // namespace

void sync_logs(BorrowedFd directory) {
  for (const char* log : {output_log_name, network_log_name}) {
    for (const std::string& name : {std::string(log), older_file_of(log)}) {
      if (const Fd file = try_open_file(directory, name, O_RDONLY)) {
        check(::fsync(file.get()), "sync the log");
      }
    }
  }
  check(::fsync(directory.get()), "sync the store");
}

void repair_logs(BorrowedFd directory) {
  const auto skip = [](Stream /*stream*/, std::int64_t /*time*/, std::string_view /*data*/) {};
  for (const char* log : {output_log_name, network_log_name}) {
    const Fd file = try_open_file(directory, log, O_RDWR);
    const std::string content = file ? read_all(file, default_file_limit) : "";
    if (const std::size_t excess = read_entries(content, skip).size(); excess > 0) {
      check(::ftruncate(file.get(), static_cast<off_t>(content.size() - excess)), "repair the log");
    }
  }
}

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
    std::string entry(1, static_cast<char>(static_cast<std::uint8_t>(stream) | has_time_flag));
    append_little_endian(entry, time_size + data.size(), length_size);
    append_little_endian(entry, now_in_nanoseconds(), time_size);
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
  pending_ = std::string(read_entries(pending_, sink));
}

}  // namespace hutch::sandbox
