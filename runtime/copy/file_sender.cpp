#include "runtime/copy/file_sender.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "runtime/copy/file_data.hpp"

namespace hutch::copy {
namespace {

using namespace std::chrono_literals;

/// Files in /proc have content but report a size of 0, and some of them never end.
constexpr off_t max_size_if_unknown = 64 << 20;

std::chrono::nanoseconds time_since(const timespec& time) {
  return std::chrono::nanoseconds(now_in_nanoseconds()) - to_duration(time);
}

/// A file's times move in ticks, so a second change in the same tick would leave no trace.
bool was_just_changed(const struct stat& status) {
  return time_since(status.st_ctim) < (status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms);
}

/// The kernel generates these files as they are read, whatever size they report.
bool is_generated(BorrowedFd file) {
  constexpr std::array<decltype(statfs::f_type), 4> types = {
      PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC};
  struct statfs filesystem {};
  check(::fstatfs(file.get(), &filesystem), "examine its filesystem");
  return std::ranges::count(types, filesystem.f_type) > 0;
}

}  // namespace

void FileSender::send(BorrowedFd file, const struct stat& status) {
  constexpr off_t block_size = 512;
  const off_t size = status.st_size;
  const bool is_sparse = status.st_blocks * block_size < size;
  const bool may_change_unseen = was_just_changed(status);
  const Pass sent = read(file, size > 0 ? size : max_size_if_unknown, is_sparse, Purpose::send);
  if (size == 0 && sent.length == max_size_if_unknown) {
    fail(ErrorCode::failed, "it claims to be empty, and has more than {}",
         format_size(max_size_if_unknown));
  }

  const struct stat after = status_of(file);
  const bool is_unchanged = !may_change_unseen && sent.length == size && after.st_size == size &&
                            to_duration(after.st_ctim) == to_duration(status.st_ctim);
  if (!is_unchanged && !is_generated(file)) {
    if (sent.length < size || after.st_size < size ||
        read(file, sent.length, is_sparse, Purpose::verify).digest != sent.digest) {
      fail(ErrorCode::conflict,
           "the file changed while it was copied; try again when its writer has finished");
    }
  }
  writer_.end_file(sent.length);
}

FileSender::Pass FileSender::read(BorrowedFd file, off_t size, bool is_sparse, Purpose purpose) {
  Pass pass;
  while (pass.length < size) {
    off_t end = size;
    if (is_sparse) {
      const auto range = find_data(file, pass.length, size);
      if (!range) {
        pass.length = std::min(size, status_of(file).st_size);
        break;
      }
      pass.length = range->begin;
      end = range->end;
    }
    read_extent(file, end, purpose, pass);
    if (pass.length < end) {
      break;
    }
  }
  return pass;
}

void FileSender::read_extent(BorrowedFd file, off_t end, Purpose purpose, Pass& pass) {
  while (pass.length < end) {
    const std::size_t count = read_piece(file, end - pass.length, purpose, pass);
    if (count == 0) {
      return;
    }
    pass.length += static_cast<off_t>(count);
    if (purpose == Purpose::send) {
      bytes_ += count;
      if (progress_) {
        progress_(bytes_);
      }
    }
  }
}

std::size_t FileSender::read_piece(BorrowedFd file, std::size_t left, Purpose purpose, Pass& pass) {
  // Only a large file repays the setup of splicing.
  const bool splices = purpose == Purpose::send && pass.length >= off_t{chunk_size};
  const std::span<char> buffer = splices ? writer_.next_buffer() : buffer_;
  const auto read_once = [&] {
    return ::pread(file.get(), buffer.data(), std::min(left, chunk_size), pass.length);
  };
  const std::string_view piece(buffer.data(), check(retry_interrupted(read_once), "read it"));
  if (piece.empty()) {
    return 0;
  }
  pass.digest = XXH3_64bits_withSeed(piece.data(), piece.size(), pass.digest + pass.length);
  if (splices) {
    writer_.write_buffered(pass.length, piece.size());
  } else if (purpose == Purpose::send) {
    writer_.write_data(pass.length, piece);
  }
  return piece.size();
}

}  // namespace hutch::copy
