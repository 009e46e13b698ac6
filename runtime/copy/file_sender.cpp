#include "runtime/copy/file_sender.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace hutch::copy {
namespace {

using namespace std::chrono_literals;

/// Files of the kernel's have content and no size, and some have no end.
constexpr off_t largest_without_size = 64 << 20;

std::chrono::nanoseconds to_duration(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::chrono::nanoseconds time_since(const timespec& time) {
  return std::chrono::nanoseconds(now_in_nanoseconds()) - to_duration(time);
}

/// A file's times move in ticks, so a second change in the same tick would leave no trace.
bool was_just_changed(const struct stat& status) {
  return time_since(status.st_ctim) < (status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms);
}

/// Lending pages without reading them is quickest, but leaves no digest by which to tell growth
/// from a change. So it is for files that nobody is likely to write.
bool is_at_rest(const struct stat& status) {
  return time_since(status.st_mtim) > 1min && !was_just_changed(status);
}

/// The kernel makes these up as they are read, whatever size they claim.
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
  const Purpose purpose = size > 0 && is_at_rest(status) ? Purpose::send_unread : Purpose::send;
  const Pass sent = read(file, size > 0 ? size : largest_without_size, is_sparse, purpose);
  if (size == 0 && sent.length == largest_without_size) {
    fail(ErrorCode::failed, "it claims to be empty, and has more than {}",
         format_size(largest_without_size));
  }

  const struct stat after = status_of(file);
  const bool is_unchanged = !may_change_unseen && sent.length == size && after.st_size == size &&
                            to_duration(after.st_ctim) == to_duration(status.st_ctim);
  if (!is_unchanged && !is_generated(file)) {
    const bool was_written =
        after.st_size != size || to_duration(after.st_mtim) != to_duration(status.st_mtim);
    // The receiver may have seen the lent pages of a rewritten file as neither of our passes did.
    const bool has_digest = !sent.lent_pages || purpose == Purpose::send;
    const bool can_verify =
        has_digest && (!sent.lent_pages || !was_written || after.st_size > size);
    const bool is_intact =
        can_verify ? read(file, sent.length, is_sparse, Purpose::verify).digest == sent.digest
                   : !was_written;
    if (sent.length < size || after.st_size < size || !is_intact) {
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
      const off_t data = ::lseek(file.get(), pass.length, SEEK_DATA);
      const off_t hole = data < 0 ? data : ::lseek(file.get(), data, SEEK_HOLE);
      if (hole < 0 && errno == ENXIO) {
        pass.length = std::min(size, status_of(file).st_size);
        break;
      }
      end = std::min(check(hole, "seek"), size);
      pass.length = std::min(data, size);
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
    const std::size_t left = end - pass.length;
    const std::size_t lent =
        purpose == Purpose::send_unread ? writer_.lend_pages(file, pass.length, left) : 0;
    const std::size_t count = lent > 0 ? lent : read_piece(file, left, purpose, pass);
    if (count == 0) {
      return;
    }
    pass.lent_pages = pass.lent_pages || lent > 0;
    pass.length += static_cast<off_t>(count);
    if (purpose != Purpose::verify && progress_) {
      progress_(bytes_ += count);
    }
  }
}

std::size_t FileSender::read_piece(BorrowedFd file, std::size_t left, Purpose purpose, Pass& pass) {
  const auto read_once = [&] {
    return ::pread(file.get(), buffer_.data(), std::min(left, chunk_size), pass.length);
  };
  const std::string_view piece(buffer_.data(), check(retry_interrupted(read_once), "read it"));
  if (piece.empty()) {
    return 0;
  }
  pass.digest = XXH3_64bits_withSeed(piece.data(), piece.size(), pass.digest + pass.length);
  if (purpose != Purpose::verify) {
    const bool may_lend = purpose == Purpose::send && piece.size() == chunk_size;
    const std::size_t lent = may_lend ? writer_.lend_pages(file, pass.length, left) : 0;
    pass.lent_pages = pass.lent_pages || lent > 0;
    if (lent < piece.size()) {
      writer_.write_data(pass.length + lent, piece.substr(lent));
    }
  }
  return piece.size();
}

}  // namespace hutch::copy
