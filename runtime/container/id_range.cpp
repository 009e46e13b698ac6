#include "runtime/container/id_range.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/privilege.hpp"

namespace hutch::container {
namespace {

// The ranges lie above the ids that useradd and systemd-nspawn hand out. They lie below systemd's
// "foreign" range, and below the ids that programs mistake for negative numbers.
constexpr uid_t first_id = 0x70000000;
constexpr uid_t range_count = 4094;

Fd open_lock_file(BorrowedFd store) {
  const auto open_in = [](BorrowedFd directory) {
    return open_file(directory, "id-ranges", O_RDWR | O_CREAT, 0600);
  };
  try {
    return open_in(ensure_directory(current_directory, "/run/hutch", 0700));
  } catch (const Error& error) {
    if (error.error_number() != EROFS) {
      throw;
    }
    return open_in(store);
  }
}

/// Each range is a byte of the file. `type` is F_WRLCK or F_RDLCK.
bool try_lock_range(BorrowedFd file, uid_t slot, short type) {
  struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
  const bool locked = ::fcntl(file.get(), F_OFD_SETLK, &byte) == 0;
  if (!locked && errno != EAGAIN) {
    fail_errno("reserve a range of user ids");
  }
  return locked;
}

}  // namespace

IdRange IdRange::reserve(BorrowedFd store) {
  Fd file = open_lock_file(store);
  // Starting anywhere keeps the search short on a busy host.
  const auto start = static_cast<uid_t>(::getpid());
  for (uid_t step = 0; step < range_count; ++step) {
    const uid_t slot = (start + step) % range_count;
    // The first lock shows that the range is free, and the second leaves room for `share`.
    if (try_lock_range(file, slot, F_WRLCK) && try_lock_range(file, slot, F_RDLCK)) {
      return {std::move(file), first_id + slot * ids_per_sandbox};
    }
  }
  fail(ErrorCode::conflict, "all {} ranges of user ids are in use; stop some sandboxes",
       range_count);
}

IdRange IdRange::share(BorrowedFd store, uid_t id) {
  Fd file = open_lock_file(store);
  const uid_t slot = (id - first_id) / ids_per_sandbox;
  if (!try_lock_range(file, slot, F_RDLCK)) {
    fail(ErrorCode::conflict, "it was started by an older Hutch; stop and start it");
  }
  return {std::move(file), first_id + slot * ids_per_sandbox};
}

}  // namespace hutch::container
