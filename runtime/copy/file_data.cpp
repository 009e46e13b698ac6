#include "runtime/copy/file_data.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"

namespace hutch::copy {
namespace {

/// Returns where the next data begins, or `end` if only a hole is left before that.
off_t next_data(BorrowedFd file, off_t position, off_t end) {
  const off_t data = ::lseek(file.get(), position, SEEK_DATA);
  return data < 0 && errno == ENXIO ? end : std::min(check(data, "seek"), end);
}

std::string read_at(BorrowedFd file, off_t position, std::size_t size) {
  std::string bytes(size, '\0');
  const auto read = [&] { return ::pread(file.get(), bytes.data(), size, position); };
  bytes.resize(check(retry_interrupted(read), "read it"));
  return bytes;
}

/// Returns the position that it reached, which is before `end` if the file ends earlier.
off_t copy_range(BorrowedFd from, BorrowedFd to, off_t position, off_t end) {
  constexpr off_t step = 16 << 20;
  check(::lseek(to.get(), position, SEEK_SET), "seek");
  const auto send = [&] {
    return ::sendfile(to.get(), from.get(), &position, std::min(step, end - position));
  };
  while (position < end && check(retry_interrupted(send), "copy it") > 0) {
    throw_if_interrupted();
  }
  return position;
}

bool is_as_before(BorrowedFd file, const struct stat& before) {
  const struct stat now = status_of(file);
  return now.st_size == before.st_size && to_duration(now.st_ctim) == to_duration(before.st_ctim);
}

}  // namespace

std::optional<DataRange> find_data(BorrowedFd file, off_t position, off_t end) {
  const off_t data = next_data(file, position, end);
  const off_t hole = data < end ? ::lseek(file.get(), data, SEEK_HOLE) : end;
  // ENXIO means that the file was truncated between the two calls.
  if (data == end || (hole < 0 && errno == ENXIO)) {
    return std::nullopt;
  }
  return DataRange{data, std::min(check(hole, "seek"), end)};
}

void copy_data(BorrowedFd from, BorrowedFd to) {
  const off_t size = status_of(from).st_size;
  if (size == 0 || ::ioctl(to.get(), FICLONE, from.get()) == 0) {
    return;
  }
  for (off_t position = 0; position < size;) {
    const auto range = find_data(from, position, size);
    if (!range) {
      return (void)check(::ftruncate(to.get(), size), "set its size");
    }
    position = copy_range(from, to, range->begin, range->end);
    if (position < range->end) {
      return;  // The source has been truncated.
    }
  }
}

// A write sets the file's times before it moves the data, and times advance in ticks. So for a file
// that changed recently, only a second read shows that the first saw no write in progress.
void copy_one_version(BorrowedFd from, BorrowedFd to) {
  constexpr int attempts = 3;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const struct stat before = status_of(from);
    const bool is_recent = changed_recently(before);
    copy_data(from, to);
    if ((!is_recent || same_content(from, to)) && is_as_before(from, before)) {
      return;
    }
    check(::ftruncate(to.get(), 0), "set its size");
  }
  fail(ErrorCode::conflict, "it kept changing while it was copied; try again once it is written");
}

std::optional<std::string> try_read_version(BorrowedFd file, const struct stat& status) {
  const bool is_recent = changed_recently(status);
  std::string content = read_at(file, 0, status.st_size);
  if ((is_recent && read_at(file, 0, status.st_size) != content) || !is_as_before(file, status)) {
    return std::nullopt;
  }
  return content;
}

bool same_content(BorrowedFd one, BorrowedFd other) {
  constexpr off_t step = 64 << 10;
  const off_t size = status_of(one).st_size;
  for (off_t position = 0; position < size; position += step) {
    throw_if_interrupted();
    position = std::min(next_data(one, position, size), next_data(other, position, size));
    const std::size_t count = std::min(step, size - position);
    if (read_at(one, position, count) != read_at(other, position, count)) {
      return false;
    }
  }
  return true;
}

bool changed_recently(const struct stat& status) {
  // The coarsest filesystems count whole seconds.
  return std::time(nullptr) - status.st_ctim.tv_sec <= 1;
}

}  // namespace hutch::copy
